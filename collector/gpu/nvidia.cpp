#include "collector/gpu/nvidia.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <span>

#include "common/base/strings.hpp"

namespace jobtop {
namespace {

// NVML's return codes.
constexpr int kSuccess = 0;
constexpr int kNoPermission = 4;
constexpr int kDriverNotLoaded = 9;
constexpr int kFunctionNotFound = 13;
constexpr int kGpuIsLost = 15;
constexpr int kVersionMismatch = 18;

constexpr const char* kLost = "has fallen off the bus";

// Other Xids are a program's own errors, or harmless.
bool is_hardware_xid(unsigned long long xid) {
  constexpr std::array<unsigned long long, 10> kXids{48, 62, 64, 74, 79, 94, 95, 119, 120, 140};
  return std::count(kXids.begin(), kXids.end(), xid) > 0;
}

std::string describe_throttling(unsigned long long reasons) {
  std::vector<std::string> causes;
  if ((reasons & 0x4U) != 0) causes.emplace_back("power");
  if ((reasons & (0x20U | 0x40U)) != 0) causes.emplace_back("heat");
  // The first comes with a slowdown for heat too. The second is a power supply's brake.
  if ((reasons & (0x8U | 0x40U)) == 0x8U || (reasons & 0x80U) != 0) causes.emplace_back("hardware");
  return join(causes, ", ");
}

}  // namespace

template <class... Arguments>
int NvidiaDriver::call(const char* name, Arguments... arguments) const {
  const auto function = reinterpret_cast<int (*)(Arguments...)>(dlsym(library_, name));
  return function == nullptr ? kFunctionNotFound : function(arguments...);
}

std::string NvidiaDriver::start() {
  if (library_ == nullptr) library_ = dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL);
  if (library_ == nullptr) return "libnvidia-ml.so.1 is not installed";
  const int result = call("nvmlInit_v2");
  started_ = result == kSuccess;
  if (result == kVersionMismatch) return "NVIDIA's library and driver are of different versions";
  if (result == kDriverNotLoaded) return "NVIDIA's driver is not loaded";
  return started_ ? "" : fmt::format("NVML does not start (error {})", result);
}

std::optional<std::vector<GpuUser>> NvidiaDriver::read_users(void* device, const std::string& kind) const {
  constexpr unsigned kMostUsers = 256;
  constexpr std::size_t kWidestEntry = 32;
  // Early R535 drivers wrote wider entries than their header says; these two symbols give them away.
  const bool early_r535 = dlsym(library_, "nvmlDeviceGetConfComputeMemSizeInfo") != nullptr &&
                          dlsym(library_, "nvmlDeviceGetRunningProcessDetailList") == nullptr;
  struct Call {
    const char* suffix;
    std::size_t entry_bytes;
  };
  for (const auto& version : {Call{"_v3", early_r535 ? kWidestEntry : 24}, Call{"_v2", 24}, Call{"", 16}}) {
    std::vector<std::uint64_t> entries(kMostUsers * kWidestEntry / 8);
    unsigned count = kMostUsers;
    const int result = call(fmt::format("nvmlDeviceGet{}RunningProcesses{}", kind, version.suffix).c_str(), device,
                            &count, entries.data());
    if (result == kFunctionNotFound) continue;
    if (result != kSuccess) break;
    std::vector<GpuUser> users(std::min(count, kMostUsers));
    for (std::size_t index = 0; index < users.size(); ++index) {
      const auto* entry = &entries[index * version.entry_bytes / 8];
      std::memcpy(&users[index].pid, entry, sizeof(Pid));
      if (entry[1] != ~std::uint64_t{0}) users[index].memory_bytes = entry[1];
    }
    return users;
  }
  return std::nullopt;
}

void NvidiaDriver::read_memory(void* device, GpuState& gpu) const {
  // As nvidia-smi does, leave out what the driver reserves. The only call before R510 counts it as used.
  struct {
    unsigned version = 0x02000028;
    Bytes total = 0, reserved = 0, free = 0, used = 0;
  } memory;
  struct {
    Bytes total = 0, free = 0, used = 0;
  } older;
  if (call("nvmlDeviceGetMemoryInfo_v2", device, &memory) == kSuccess) {
    gpu.memory_total_bytes = memory.total;
    gpu.memory_used_bytes = memory.used;
  } else if (call("nvmlDeviceGetMemoryInfo", device, &older) == kSuccess) {
    gpu.memory_total_bytes = older.total;
    gpu.memory_used_bytes = older.used;
  }
}

GpuState NvidiaDriver::read_identity(void* device) const {
  const auto text = [&](const char* name) {
    std::array<char, 97> buffer{};
    call(name, device, buffer.data(), 96U);
    return std::string(buffer.data());
  };
  return {.id = text("nvmlDeviceGetUUID"), .name = text("nvmlDeviceGetName")};
}

void NvidiaDriver::read_load(void* device, GpuState& gpu) {
  constexpr unsigned kMostSamples = 128;
  auto& followed = followed_[device];
  std::array<unsigned, 2> rates{};
  const int result = call("nvmlDeviceGetUtilizationRates", device, rates.data());
  if (result == kGpuIsLost) followed.fault = kLost;
  if (result != kSuccess) return;
  // Those rates cover a sixth of a second or so. The driver's samples cover all the time since the last reading.
  for (const std::size_t kind : {0U, 1U}) {
    struct Sample {
      unsigned long long stamp;
      unsigned percent;
    };
    std::array<Sample, kMostSamples> samples{};
    unsigned count = kMostSamples;
    int type = 0;
    auto& stamp = followed.load_stamps.at(kind);
    const auto last = stamp;
    if (call("nvmlDeviceGetSamples", device, static_cast<int>(kind) + 1, last, &type, &count, samples.data()) !=
        kSuccess) {
      count = 0;
    }
    unsigned sum = 0;
    unsigned fresh = 0;
    for (const auto& sample : std::span(samples).first(std::min(count, kMostSamples))) {
      stamp = std::max(stamp, sample.stamp);
      // The first answer reaches back to before we came.
      if (last == 0 || sample.stamp <= last) continue;
      sum += std::min(sample.percent, 100U);
      ++fresh;
    }
    (kind == 0 ? gpu.busy_percent : gpu.memory_busy_percent) =
        fresh > 0 ? percent_of(sum, 100 * fresh) : static_cast<Percent>(rates.at(kind));
  }
  if (!gpu.users || gpu.users->size() < 2) return;
  struct ProcessSample {
    unsigned pid;
    unsigned long long stamp;
    std::array<unsigned, 4> percents;
  };
  std::array<ProcessSample, kMostSamples> samples{};
  unsigned count = kMostSamples;
  if (call("nvmlDeviceGetProcessUtilization", device, samples.data(), &count, followed.process_stamp) != kSuccess) {
    return;
  }
  for (const auto& sample : std::span(samples).first(std::min(count, kMostSamples))) {
    followed.process_stamp = std::max(followed.process_stamp, sample.stamp);
    for (auto& user : *gpu.users) {
      if (static_cast<unsigned>(user.pid) == sample.pid) user.busy_percent = static_cast<Percent>(sample.percents[0]);
    }
  }
}

void NvidiaDriver::read_unit_activity(void* device, GpuState& gpu) {
  auto& followed = followed_[device];
  auto& [older, newer] = followed.unit_samples;
  if (newer == nullptr) return;
  std::swap(older, newer);
  const bool had_sample = std::exchange(followed.has_unit_sample, call("nvmlGpmSampleGet", device, newer) == kSuccess);
  if (!had_sample || !followed.has_unit_sample) return;
  struct Metric {
    unsigned id = 0;
    int result = kFunctionNotFound;
    double value = 0;
    std::array<char*, 3> names{};
  };
  // The header's array grows with each release; 2 is the SMs' activity, and 5 the tensor cores'.
  struct Request {
    unsigned version = 1;
    unsigned count = 2;
    std::array<void*, 2> samples;
    std::array<Metric, 512> metrics{{{2}, {5}}};
  };
  const auto request = std::make_unique<Request>(Request{.samples = followed.unit_samples});
  if (call("nvmlGpmMetricsGet", request.get()) != kSuccess) return;
  const auto percent = [](const Metric& metric) {
    return metric.result == kSuccess && metric.value >= 0 && metric.value <= 100
               ? std::optional(static_cast<Percent>(metric.value))
               : std::nullopt;
  };
  gpu.sm_percent = percent(request->metrics[0]);
  gpu.tensor_percent = percent(request->metrics[1]);
}

void NvidiaDriver::read_health(void* device, GpuState& gpu) {
  constexpr int kSmClock = 1;
  const auto number = [&](const char* name, auto... kind) {
    unsigned value = 0;
    return call(name, device, kind..., &value) == kSuccess ? std::optional(value) : std::nullopt;
  };
  if (const auto milliwatts = number("nvmlDeviceGetPowerUsage")) {
    gpu.power_watts = static_cast<float>(*milliwatts) / 1000;
  }
  if (const auto milliwatts = number("nvmlDeviceGetEnforcedPowerLimit")) {
    gpu.power_limit_watts = static_cast<float>(*milliwatts) / 1000;
  }
  if (const auto celsius = number("nvmlDeviceGetTemperature", 0)) {
    gpu.temperature_celsius = static_cast<float>(*celsius);
  }
  gpu.clock_mhz = number("nvmlDeviceGetClockInfo", kSmClock);
  gpu.top_clock_mhz = number("nvmlDeviceGetMaxClockInfo", kSmClock);
  unsigned long long reasons = 0;
  if (call("nvmlDeviceGetCurrentClocksEventReasons", device, &reasons) == kFunctionNotFound) {
    call("nvmlDeviceGetCurrentClocksThrottleReasons", device, &reasons);
  }
  gpu.throttling = describe_throttling(reasons);
  auto& followed = followed_[device];
  // Uncorrected ones, since the driver was loaded.
  if (unsigned long long errors = 0; call("nvmlDeviceGetTotalEccErrors", device, 1, 0, &errors) == kSuccess) {
    gpu.memory_errors = errors;
    followed.first_memory_errors = followed.first_memory_errors.value_or(errors);
    if (errors > followed.first_memory_errors) followed.fault = "has had uncorrected memory errors (ECC)";
  }
  gpu.fault = followed.fault;
}

void NvidiaDriver::read_events() {
  constexpr int kMostEvents = 16;
  struct {
    void* device;
    unsigned long long type;
    unsigned long long xid;
    std::array<unsigned, 2> instance;
  } event{};
  for (int count = 0;
       events_ != nullptr && count < kMostEvents && call("nvmlEventSetWait_v2", events_, &event, 0U) == kSuccess;
       ++count) {
    if (is_hardware_xid(event.xid)) {
      followed_[event.device].fault = fmt::format("has had a hardware error (Xid {})", event.xid);
    }
  }
}

void NvidiaDriver::read_device(void* device, std::vector<GpuState>& gpus) {
  constexpr unsigned long long kXidEvents = 0x8;
  if (auto& followed = followed_[device]; !std::exchange(followed.is_set_up, true)) {
    if (events_ != nullptr || call("nvmlEventSetCreate", &events_) == kSuccess) {
      call("nvmlDeviceRegisterEvents", device, kXidEvents, events_);
    }
    std::array<unsigned, 2> version_and_support{1, 0};
    call("nvmlGpmQueryDeviceSupport", device, version_and_support.data());
    for (auto& sample : followed.unit_samples) {
      if (version_and_support[1] == 0 || call("nvmlGpmSampleAlloc", &sample) != kSuccess) break;
    }
  }
  const auto read_contents = [&](void* part, GpuState& gpu) {
    read_memory(part, gpu);
    gpu.users = read_users(part, "Compute");
    // Under MPS the first list may have only its server.
    const auto clients = gpu.users ? read_users(part, "MPSCompute") : std::nullopt;
    for (const auto& client : clients.value_or(std::vector<GpuUser>())) {
      std::erase_if(*gpu.users, [&](const GpuUser& user) { return user.pid == client.pid; });
      gpu.users->push_back(client);
    }
  };
  auto gpu = read_identity(device);
  std::array<unsigned, 2> mig{};
  if (call("nvmlDeviceGetMigMode", device, &mig[0], &mig[1]) != kSuccess || mig[0] == 0) {
    read_contents(device, gpu);
    read_load(device, gpu);
    read_unit_activity(device, gpu);
    read_health(device, gpu);
    return gpus.push_back(std::move(gpu));
  }
  // The parent of MIG instances mixes other jobs' load and memory with ours. Its power and clock are shared.
  read_health(device, gpu);
  const auto listed = gpus.size();
  unsigned count = 0;
  call("nvmlDeviceGetMaxMigDeviceCount", device, &count);
  for (unsigned index = 0; index < count; ++index) {
    void* part = nullptr;
    if (call("nvmlDeviceGetMigDeviceHandleByIndex", device, index, &part) != kSuccess) continue;
    auto& instance = gpus.emplace_back(gpu);
    const auto identity = read_identity(part);
    std::tie(instance.id, instance.name, instance.is_instance) = std::tuple(identity.id, identity.name, true);
    read_contents(part, instance);
  }
  gpu.name += " (MIG)";
  if (gpus.size() == listed) gpus.push_back(std::move(gpu));
}

GpuReading NvidiaDriver::read() {
  GpuReading reading;
  if (!started_) reading.problem = start();
  if (!started_) return reading;
  unsigned count = 0;
  if (const int result = call("nvmlDeviceGetCount_v2", &count); result != kSuccess) {
    reading.problem = fmt::format("NVML does not list its GPUs (error {})", result);
  }
  read_events();
  for (unsigned index = 0; index < count; ++index) {
    void* device = nullptr;
    const int result = call("nvmlDeviceGetHandleByIndex_v2", index, &device);
    auto& identity =
        identities_.try_emplace(index, GpuState{.id = fmt::format("number {}", index), .name = "GPU"}).first->second;
    if (result == kSuccess) {
      read_device(device, reading.gpus);
      auto& gpu = reading.gpus.back();
      std::tie(identity.id, identity.name) = std::tie(gpu.id, gpu.name) =
          gpu.id.empty() ? std::pair(identity.id, identity.name) : std::pair(gpu.id, gpu.name);
    } else if (result == kGpuIsLost) {
      reading.gpus.emplace_back(identity).fault = kLost;
    } else if (result != kNoPermission) {
      // It keeps its place, since the job's GPUs are known by their numbers.
      reading.gpus.push_back(identity);
      reading.problem = fmt::format("a GPU does not answer (NVML error {})", result);
    }
  }
  return reading;
}

}  // namespace jobtop
