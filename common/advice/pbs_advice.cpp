#include "common/advice/scheduler_advice.hpp"
#include "common/base/strings.hpp"

namespace jobtop {
namespace {

// The job's own "2:ncpus=8:mem=4gb:model=x" with new figures, because a select replaces the old one whole.
std::string new_select(const NextRequest& request, const HeldResources& held) {
  auto old = words(held.form, ":");
  auto chunks = old.empty() ? std::nullopt : parse_number<std::uint32_t>(old.front());
  if (chunks) old.erase(old.begin());
  const bool is_cut = request.cpus && *request.cpus < held.cpus;
  const auto count = std::max(1U, chunks.value_or(1));
  const auto on_a_node = std::max(1U, held.memory_parts);
  std::vector<std::string> parts{std::to_string(count)};
  if (is_cut) parts.push_back(fmt::format("ncpus={}", (*request.cpus + count - 1) / count));
  if (request.node_gpus) parts.push_back(fmt::format("ngpus={}", (*request.node_gpus + on_a_node - 1) / on_a_node));
  for (const auto part : old) {
    const auto name = part.substr(0, part.find('='));
    const bool is_replaced = (is_cut && is_one_of(name, {"ncpus", "ompthreads"})) ||
                             (request.memory_bytes && name == "mem") || (request.node_gpus && name == "ngpus");
    if (!is_replaced) parts.emplace_back(part);
  }
  // Without it, OMP_NUM_THREADS would be all of a chunk's CPUs in each of its ranks.
  if (is_cut && request.task_cpus && contains(held.form, "ompthreads=")) {
    parts.push_back(fmt::format("ompthreads={}", *request.task_cpus));
  }
  if (request.memory_bytes) parts.push_back(fmt::format("mem={}B", memory_amount(*request.memory_bytes, on_a_node)));
  return join(parts, ":");
}

std::vector<std::string> pbs_options(const NextRequest& request, const HeldResources& held) {
  std::vector<std::string> options;
  if (!held.form.empty() && (request.memory_bytes || request.node_gpus || (request.cpus && request.cpus < held.cpus))) {
    options.push_back("-l " + shell_quote("select=" + new_select(request, held)));
  }
  if (request.time) options.push_back(fmt::format("-l walltime={}:00", hours_and_minutes(*request.time)));
  return options;
}

}  // namespace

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
    .options_for = pbs_options,
    .options_caveat = "Drop any -l mem, ncpus or nodes."};

}  // namespace jobtop
