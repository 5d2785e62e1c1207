#include "collector/gpu/gpu_meter.hpp"

#include <utility>

#include "collector/gpu/amd.hpp"
#include "collector/kernel/proc_files.hpp"

namespace jobtop {

void GpuMeter::look_for_devices() {
  const auto environment = kernel_->read_slowly(process_path(kernel_->own_pid(), "environ"), kMiB).value_or("");
  // Over ssh, without a scheduler, and where GPUs are no resource of the scheduler's, the job's are those that it uses.
  if (membership_ != nullptr) granted_ = membership_->gpus_in(environment);
  amd_folders_ = find_amd_gpus(*kernel_);
  auto intel_folders = find_intel_gpus(*kernel_);
  if (kernel_->owner("/dev/nvidiactl") || (!granted_.empty() && amd_folders_.empty() && intel_folders.empty())) {
    nvidia_ = std::make_shared<NvidiaDriver>();
    amd_folders_.clear();
  } else if (amd_folders_.empty() && !intel_folders.empty()) {
    intel_ = std::make_shared<IntelGpus>(std::move(intel_folders));
  }
}

void GpuMeter::keep_the_jobs(GpuReading reading, NodeState& node) {
  // With ConstrainDevices the step sees exactly the job's GPUs, under new numbers. Without, it sees all of the node's.
  const bool confined = !granted_.empty() && reading.gpus.size() <= granted_.size();
  for (std::uint32_t index = 0; index < reading.gpus.size(); ++index) {
    auto& gpu = reading.gpus[index];
    const auto all_users = gpu.users ? gpu.users->size() : 0;
    if (gpu.users) std::erase_if(*gpu.users, [&](const GpuUser& user) { return node.find(user.pid) == nullptr; });
    const bool used_by_job = gpu.users && !gpu.users->empty();
    // PIDs that are none of ours may be ours as another namespace numbers them.
    if (all_users > 0 && !used_by_job) gpu.users.reset();
    if (confined || (granted_.contains(index) && !gpu.is_instance) || used_by_job) node.gpus.push_back(std::move(gpu));
  }
  if (granted_.empty()) return;
  node.gpu_problem = reading.problem.empty() && node.gpus.empty()
                         ? "the driver shows jobtop none of the job's GPUs; try --launcher ssh"
                         : std::move(reading.problem);
}

void GpuMeter::measure(NodeState& node) {
  constexpr Seconds kTimeout = 0.3;
  constexpr Seconds kHungAfter = 5;
  if (!std::exchange(looked_, true)) look_for_devices();
  if (!nvidia_ && !intel_ && amd_folders_.empty()) return;

  const auto take_answer = [&] {
    if (!is_ready(pending_)) return;
    last_reading_ = pending_.get();
    answered_at_ = node.time;
  };
  take_answer();
  if (!pending_.valid()) {
    asked_at_ = node.time;
    std::vector<Pid> pids;
    for (const auto& process : node.processes) {
      if (!is_wrapper_name(process.name) && !is_launcher_name(process.name)) pids.push_back(process.id.pid);
    }
    pending_ = blocking_calls_.run(
        [nvidia = nvidia_, intel = intel_, kernel = kernel_->for_another_thread(), folders = amd_folders_,
         pids = std::move(pids)] {
          return nvidia ? nvidia->read() : intel ? intel->read(*kernel, pids) : read_amd_gpus(*kernel, folders, pids);
        },
        kTimeout);
  }
  take_answer();
  // A slow driver's last figures stand for a moment, or every rule would start its count anew.
  if (last_reading_ && node.time - answered_at_ < kHungAfter) {
    keep_the_jobs(*last_reading_, node);
    last_gpus_ = node.gpus;
    return;
  }
  for (const auto& gpu : last_gpus_) node.gpus.push_back({.id = gpu.id, .name = gpu.name});
  if (!granted_.empty() || !node.gpus.empty()) {
    node.gpu_problem =
        node.time - asked_at_ < kHungAfter ? "the GPU driver has not answered yet" : "the GPU driver hangs";
  }
}

}  // namespace jobtop
