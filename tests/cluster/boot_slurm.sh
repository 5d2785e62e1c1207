# host.sh runs this.
mount --bind "$folder/etc/slurm" /etc/slurm
mkdir /run/munge /run/slurm
for gpu in 0 1 2 3; do mknod /run/gpu$gpu c 1 $((5 + gpu)); done
munged --force --key-file="$folder/etc/munge.key" --seed-file=/run/munge/seed --log-file=/run/munge/log
if [ "$name" = login ] && [ -e /etc/slurm/slurmdbd.conf ]; then
  database=(--no-defaults --datadir=/run/database --innodb-log-file-size=8M --innodb-flush-method=fsync)
  mariadb-install-db "${database[@]}" --skip-test-db >/run/database.log 2>&1
  mariadbd "${database[@]}" --user=root --socket=/run/database.socket --skip-grant-tables --skip-networking=0 \
    --bind-address=127.0.0.1 >>/run/database.log 2>&1 &
  until mariadb-admin --no-defaults --socket=/run/database.socket ping &>/dev/null; do kill -0 $! && sleep 0.2 || exit; done
  slurmdbd
  for _ in {1..100}; do sacctmgr -i add cluster test &>/dev/null && break || sleep 0.2; done
fi
if [ "$name" = login ]; then slurmctld; else slurmd; fi
