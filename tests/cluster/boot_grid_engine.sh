# host.sh runs this.
source "$folder/etc/variables"
mkdir /run/spooldb /run/qmaster /run/execd
# Debian's build looks for its libraries only where they would be installed.
mount -t overlay overlay -o "lowerdir=$folder/etc/packages/usr:/usr" /usr
PATH=/usr/lib/gridengine:$PATH
if [ "$name" = login ]; then
  {
    spoolinit berkeleydb libspoolb /run/spooldb init
    spooldefaults configuration "$folder/etc/configuration"
    spooldefaults complexes "$SGE_ROOT/util/resources/centry"
    spooldefaults usersets "$SGE_ROOT/util/resources/usersets"
    spooldefaults managers root
    sge_qmaster
    for _ in {1..100}; do qconf -sh &>/dev/null && break || sleep 0.2; done
    for host in login $nodes; do qconf -as "$host"; done
    for host in $nodes; do qconf -ah "$host"; done
    for environment in smp mpi; do qconf -Ap "$folder/etc/$environment"; done
    qconf -ssconf | sed -E 's/^(schedule_interval) .*/\1 0:0:1/; s/^(job_load_adjustments) .*/\1 NONE/' >/run/scheduler
    qconf -Msconf /run/scheduler
    qconf -sq | sed -E "s/^(qname) .*/\1 all.q/; s/^(hostlist) .*/\1 $nodes/; s/^(slots) .*/\1 $slots/
      s/^(pe_list) .*/\1 smp mpi/; s/^(load_thresholds) .*/\1 NONE/; s|^(tmpdir) .*|\1 /dev/shm|" >/run/queue
    qconf -Aq /run/queue
  } >/dev/null
else
  sge_execd >&2
fi
