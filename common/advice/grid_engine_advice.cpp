#include "common/advice/scheduler_advice.hpp"

namespace jobtop {

extern const SchedulerAdvice kGridEngineAdvice{
    .name = "Grid Engine",
    .cancel_command = "qdel",
    .submit_command = "qsub ",
    .more_nodes_for_memory =
        "Ask for a node with more free memory (qsub -l mem_free=...), or spread the job over more.",
    .more_cpus = ", or ask for {} slots on this node with qsub -pe",
    .fewer_cpus_options = "the slots of qsub -pe",
    .use_all_nodes = "Start the program on all {} nodes (mpirun -np $NSLOTS ...).",
    .only_first_node =
        "Everything runs on one node: a job script runs only on the first, and only an mpirun that knows $PE_HOSTFILE "
        "reaches the others.",
    .avoid_nodes = "Meanwhile, keep off {}, as in qsub -l h='!(a|b)'.",
    .escape_cpu_neighbours =
        "Send this finding to your site's support; for the next run, ask for all slots of the node, or leave the ranks "
        "unbound, since Grid Engine does not tell them which cores are free.",
    .escape_memory_neighbours = "Tell your site's support; asking for all slots of the node keeps other jobs off it.",
    .keep_inside_job = "Use an MPI that is built for Grid Engine, in a parallel environment with control_slaves TRUE.",
    .end_at_first_failure = "end the job with qdel",
    .killed_for_memory = "it used more memory than it had asked for, and was ended",
    .unexplained_kill = " Grid Engine records qdel and a breach of a limit alike.",
    .accounts_miss_ssh = true};

}  // namespace jobtop
