#include "viewer/advice/slurm_options.hpp"

#include <algorithm>
#include <cmath>

namespace jobtop {
namespace {

std::uint32_t rounded_up(double count) {
  return static_cast<std::uint32_t>(std::clamp(std::ceil(count - 1e-6), 1.0, 1e9));
}

// The job as it will be. Counts are of the whole job, and CPUs are as it holds them.
struct Shape {
  double nodes = 1;
  // 0 if unknown.
  double tasks = 0;
  double cpus = 1;
  double gpus = 0;
};

// A node has the memory of the CPUs or GPUs that the job holds there, which may be those of its largest task alone.
Bytes bytes_per_unit(const NextRequest& request, const HeldResources& held, const Shape& shape, double units) {
  const auto on_a_node = static_cast<double>(request.memory_bytes.value_or(0));
  const auto as_laid_out = on_a_node * shape.nodes / units;
  const auto largest =
      request.task_bytes > 0 ? std::min(on_a_node, static_cast<double>(request.task_bytes)) : on_a_node;
  const auto if_alone = largest * (shape.tasks > 0 ? shape.tasks : units) / units;
  // What it had is as safe as it was.
  const auto as_before = static_cast<double>(held.memory_bytes.value_or(0)) * shape.nodes / units;
  return static_cast<Bytes>(std::ceil(std::max(as_laid_out, std::min(if_alone, as_before))));
}

// A node has the same memory however many tasks are packed on it.
Bytes bytes_per_node(const NextRequest& request, const HeldResources& held, const Shape& shape) {
  const auto& form = request.form;
  const auto need = request.memory_bytes.value_or(0);
  const auto tasks = shape.tasks > 0 ? shape.tasks : shape.cpus;
  auto packed = std::max(1.0, tasks - std::max(1U, form.least_nodes) + 1);
  if (form.most_node_tasks > 0) packed = std::min<double>(packed, form.most_node_tasks);
  if (form.most_node_cpus > 0) packed = std::min(packed, std::floor(form.most_node_cpus * tasks / shape.cpus));
  const auto if_packed = static_cast<double>(need) * packed / std::ceil(tasks / shape.nodes);

  return std::max(need, std::min(static_cast<Bytes>(if_packed), held.memory_bytes.value_or(UINT64_MAX)));
}

// Empty if it would change nothing.
std::string memory_option(const NextRequest& request, const HeldResources& held, const Shape& shape,
                          double cpus_in_one) {
  const auto& form = request.form;
  const auto all_bytes = static_cast<double>(held.memory_bytes.value_or(0)) * shape.nodes;
  // The fullest node has a whole number of the CPUs or GPUs by which memory is counted.
  const auto option = [&](const char* name, Bytes bytes, double had, double units) {
    const auto most = request.most_node_bytes.value_or(UINT64_MAX) / rounded_up(units / shape.nodes) / kMiB * kMiB;
    const auto amount = memory_amount(std::min(bytes, most));
    return amount == memory_amount(static_cast<Bytes>(had)) ? "" : name + amount;
  };
  // sbatch refuses one of these options beside another.
  if (form.memory == CountedBy::kUnknown) return "";
  if (form.memory == CountedBy::kGpu) {
    return held.gpus == 0 ? ""
                          : option("--mem-per-gpu=", bytes_per_unit(request, held, shape, shape.gpus),
                                   all_bytes / held.gpus, shape.gpus);
  }
  if (form.memory != CountedBy::kCpu || held.cpus == 0) {
    return option("--mem=", bytes_per_node(request, held, shape), all_bytes / shape.nodes, shape.nodes);
  }
  // Whether hyperthreads that it did not ask for bring memory depends on the site.
  const auto units =
      form.cpu_bytes > 0 && all_bytes > 0 ? all_bytes / static_cast<double>(form.cpu_bytes) : held.cpus / cpus_in_one;
  const auto next_units = units * shape.cpus / held.cpus;
  return option("--mem-per-cpu=", bytes_per_unit(request, held, shape, next_units), all_bytes / units, next_units);
}

std::string gpu_option(const std::string& form, std::uint32_t node_gpus, std::uint32_t nodes) {
  return form.empty() ? "" : form + std::to_string(form.starts_with("--gpus=") ? node_gpus * nodes : node_gpus);
}

}  // namespace

std::vector<std::string> slurm_options(const NextRequest& request, const HeldResources& held) {
  const auto& form = request.form;
  const auto nodes = std::max(1U, held.nodes);
  const auto known_tasks = held.tasks > 0 ? held.tasks : form.tasks;
  // Under --hint=nomultithread, each CPU that it asks for is a core with all of its hyperthreads.
  const double cpus_in_one = form.cpus > 0 ? std::max(1U, held.cpus / form.cpus) : 1;
  const auto gpus = request.node_gpus ? gpu_option(held.form, *request.node_gpus, nodes) : "";
  Shape shape{static_cast<double>(nodes), static_cast<double>(known_tasks),
              static_cast<double>(std::max(1U, held.cpus)),
              static_cast<double>(gpus.empty() ? held.gpus : request.node_gpus.value_or(0) * nodes)};

  std::vector<std::string> options;
  // The nodes that stay keep their tasks, which would otherwise not fit.
  if (request.nodes && known_tasks > 0 && known_tasks % nodes == 0) {
    options.push_back(fmt::format("--nodes={} --ntasks={}", *request.nodes, known_tasks / nodes * *request.nodes));
  }
  if (form.gpu_cpus > 0 && held.gpus > 0) {
    const auto each = rounded_up(request.cpus.value_or(held.cpus) / cpus_in_one / shape.gpus);
    if (each != rounded_up(held.cpus / cpus_in_one / held.gpus)) {
      options.push_back(fmt::format("--cpus-per-gpu={}", each));
    }
    shape.cpus = each * cpus_in_one * shape.gpus;
    shape.tasks = known_tasks;
  } else if (request.cpus && request.task_cpus > 0U) {
    shape.tasks = rounded_up(static_cast<double>(*request.cpus) / *request.task_cpus);
    // Where only its steps tell the number, the job's own may be another.
    if (shape.tasks != known_tasks) options.push_back(fmt::format("--ntasks={}", shape.tasks));
    const auto each = rounded_up(*request.task_cpus / cpus_in_one);
    if (known_tasks == 0 || each != rounded_up(held.cpus / cpus_in_one / known_tasks)) {
      options.push_back(fmt::format("--cpus-per-task={}", each));
    }
    shape.cpus = each * cpus_in_one * shape.tasks;
  }
  if (request.memory_bytes) options.insert(options.begin(), memory_option(request, held, shape, cpus_in_one));
  options.push_back(gpus);
  if (request.time) options.push_back("--time=" + clock_time(*request.time));
  std::erase(options, "");
  return options;
}

}  // namespace jobtop
