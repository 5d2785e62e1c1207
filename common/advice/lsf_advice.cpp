#include "common/advice/scheduler_advice.hpp"

namespace jobtop {

extern const SchedulerAdvice kLsfAdvice{
    .name = "LSF",
    .cancel_command = "bkill",
    .submit_command = "bsub ",
    .more_nodes_for_memory = "Spread the job over more hosts (-R 'span[ptile=...]'), or use hosts with more memory.",
    .more_cpus = ", or ask LSF for {} slots on this host",
    .fewer_cpus_options = "-n, -R 'span[ptile=...]'",
    .use_all_nodes = "Start the program on all {} hosts (blaunch, or an mpirun that knows LSF).",
    .only_first_node =
        "Everything runs on one host: a job script runs only on the first, and only blaunch or an mpirun that knows "
        "LSF reaches the others.",
    .avoid_nodes = "Meanwhile, keep off {}, as in bsub -R 'select[hname!=a]'.",
    .lacks_pmi = "blaunch gives it no PMI",
    .escape_cpu_neighbours =
        "Send this finding to your site's support; for the next run, bsub -x keeps other jobs off the host.",
    .escape_memory_neighbours = "Tell your site's support; bsub -x keeps other jobs off the host.",
    .keep_inside_job = "Start remote processes with blaunch rather than ssh.",
    .end_at_first_failure = "end the job with bkill",
    .killed_for_memory = "it used more memory than it had asked for, and was ended",
    .accounts_miss_ssh = true};

}  // namespace jobtop
