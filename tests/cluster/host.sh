#!/bin/bash
# host.sh NAME FOLDER SET_UP CONTROLLER...: the first process of one test host, inside namespaces of its own.
# It ends, and the host with it, when its stdin does.
set -eu
name=$1 folder=$2
eval "$3"
shift 3

hostname "$name"
for scratch in /run /dev/shm /sys/fs/cgroup; do mount -t tmpfs -o mode=1777 scratch $scratch; done
chmod 755 /run
for controller; do
  mkdir "/sys/fs/cgroup/$controller"
  mount -t cgroup -o "$controller" cgroup "/sys/fs/cgroup/$controller"
done
for replaced in hosts passwd group slurm; do mount --bind "$folder/etc/$replaced" "/etc/$replaced"; done
mkdir /run/munge /run/sshd /run/slurm
for gpu in 0 1 2 3; do mknod /run/gpu$gpu c 1 $((5 + gpu)); done

echo $$
read -r _network_is_up
munged --force --key-file="$folder/etc/munge.key" --seed-file=/run/munge/seed --log-file=/run/munge/log
/usr/sbin/sshd -f "$folder/etc/sshd_config"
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
echo up
cat >/dev/null
