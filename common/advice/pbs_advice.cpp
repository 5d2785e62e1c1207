#include "common/advice/scheduler_advice.hpp"

namespace jobtop {

extern const SchedulerAdvice kPbsAdvice{
    .name = "PBS",
    .cancel_command = "qdel",
    .submit_command = "qsub ",
    .more_nodes_for_memory = "Spread the job over more nodes (more chunks, and -l place=scatter), or use larger ones.",
    .more_cpus = ", or ask PBS for ncpus={} on this node",
    .fewer_cpus_options = "ncpus= in -l select",
    .use_all_nodes = "Start the program on all {} nodes (mpiexec -hostfile $PBS_NODEFILE ...).",
    .only_first_node =
        "Everything runs on one node: a job script runs only on the first, and only pbsdsh or an mpiexec that knows "
        "$PBS_NODEFILE reaches the others.",
    .avoid_nodes = "Meanwhile, keep off {} with host= in -l select.",
    .escape_cpu_neighbours =
        "Send this finding to your site's support; for the next run, qsub -l place=excl keeps other jobs off the node.",
    .escape_memory_neighbours = "Tell your site's support; qsub -l place=excl keeps other jobs off the node.",
    .keep_inside_job = "Start remote processes with pbs_tmrsh rather than ssh, unless pbs_attach adopts them already.",
    .end_at_first_failure = "end the job with qdel",
    .killed_for_memory = "it used more memory than it had asked for, and was ended",
    .accounts_miss_ssh = true,
    .options_caveat = "Drop any -l mem, ncpus or nodes."};

}  // namespace jobtop
