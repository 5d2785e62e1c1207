#include "collector/gpu/intel.hpp"

#include <fmt/format.h>

#include "common/base/strings.hpp"

namespace jobtop {
namespace {

// "123 ns", "64 MiB"
std::optional<std::uint64_t> drm_number(std::string_view info, const std::string& key) {
  const auto text = keyed_text(info, key + ":");
  const auto number = parse_number<std::uint64_t>(split(text, ' ').front());
  if (!number) return std::nullopt;
  return *number * (text.ends_with("KiB") ? kKiB : text.ends_with("MiB") ? kMiB : 1);
}

// A card of two tiles has two regions.
std::optional<Bytes> resident_bytes(std::string_view info) {
  std::optional<Bytes> sum;
  for (const std::string region : {"local0", "local1", "vram0", "vram1"}) {
    if (const auto bytes = drm_number(info, "drm-resident-" + region)) sum = sum.value_or(0) + *bytes;
  }
  return sum;
}

// The share of the time in which a class of engines worked. i915 counts nanoseconds; xe counts cycles, beside all that
// have passed. Nothing if the driver has no such class.
std::optional<double> engine_share(std::string_view info, std::string_view before, const std::string& engine,
                                   Seconds interval) {
  const auto rise = [&](const std::string& key) -> std::optional<double> {
    const auto now = drm_number(info, key + engine);
    if (!now) return std::nullopt;
    return static_cast<double>(saturating_sub(*now, drm_number(before, key + engine).value_or(*now)));
  };
  // Not divided by the class's capacity: as with other makes, one engine at work makes the GPU busy.
  if (const auto nanoseconds = rise("drm-engine-")) return *nanoseconds / 1e9 / interval;
  const auto cycles = rise("drm-cycles-");
  if (!cycles) return std::nullopt;
  return *cycles / std::max(1.0, rise("drm-total-cycles-").value_or(0));
}

// Of the busiest class.
std::optional<Percent> intel_load(const std::string& bus_id, const DrmClients& clients, const DrmClients& before,
                                  Seconds interval) {
  std::map<std::string, double> shares;
  bool has_client = false;
  for (const auto& [key, info] : clients) {
    if (key.first != bus_id) continue;
    has_client = true;
    const auto old = before.find(key);
    for (const std::string engine : {"compute", "render", "copy", "video", "ccs", "rcs", "bcs", "vcs"}) {
      const auto share = old == before.end() ? std::nullopt : engine_share(info, old->second, engine, interval);
      if (share) shares[engine] += *share;
    }
  }
  if (has_client && shares.empty()) return std::nullopt;
  double most = 0;
  for (const auto& entry : shares) most = std::max(most, entry.second);
  return static_cast<Percent>(100 * std::min(1.0, most));
}

}  // namespace

std::vector<std::string> find_intel_gpus(Kernel& kernel) {
  auto folders = find_drm_gpus(kernel, {"i915", "xe"});
  std::erase_if(folders, [&](const std::string& folder) { return bus_id_of(kernel, folder) == "0000:00:02.0"; });
  return folders;
}

GpuReading IntelGpus::read(Kernel& kernel, const std::vector<Pid>& pids) {
  GpuReading reading;
  for (const auto& folder : folders_) {
    reading.gpus.push_back({.id = bus_id_of(kernel, folder), .name = "Intel GPU", .users = std::vector<GpuUser>()});
  }
  DrmClients clients;
  // An older i915 does not say which card a client is on.
  bool has_unplaced_client = false;
  for (const Pid pid : pids) {
    for (auto& [key, info] : drm_clients_of(kernel, pid)) {
      has_unplaced_client = has_unplaced_client || key.first.empty();
      const auto gpu = std::find_if(reading.gpus.begin(), reading.gpus.end(),
                                    [&id = key.first](auto& held) { return held.id == id; });
      // A child shares its parent's client.
      if (gpu == reading.gpus.end() || !gpu->users || !clients.emplace(key, info).second) continue;
      const auto bytes = resident_bytes(info);
      if (bytes) gpu->memory_used_bytes = gpu->memory_used_bytes.value_or(0) + *bytes;
      // The runtime opens every GPU, whichever it uses.
      if (bytes == 0U) continue;
      if (gpu->users->empty() || gpu->users->back().pid != pid) gpu->users->push_back({pid});
      if (bytes) gpu->users->back().memory_bytes = gpu->users->back().memory_bytes.value_or(0) + *bytes;
    }
  }
  const auto now = kernel.now();
  for (auto& gpu : reading.gpus) {
    if (has_unplaced_client) {
      gpu.users.reset();
    } else if (read_at_ && now > *read_at_) {
      gpu.busy_percent = intel_load(gpu.id, clients, last_clients_, now - *read_at_);
    }
  }
  last_clients_ = std::move(clients);
  read_at_ = now;
  return reading;
}

}  // namespace jobtop
