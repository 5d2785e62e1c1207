#include "collector/gpu/drm.hpp"

#include <fmt/format.h>

#include "common/base/strings.hpp"

namespace jobtop {

std::string keyed_text(std::string_view text, std::string_view key) {
  for (const auto line : words(text, "\n")) {
    if (line.starts_with(key)) return std::string(trim(line.substr(key.size())));
  }
  return "";
}

std::string bus_id_of(Kernel& kernel, const std::string& folder) {
  return keyed_text(kernel.read(folder + "uevent").value_or(""), "PCI_SLOT_NAME=");
}

std::vector<std::string> find_drm_gpus(Kernel& kernel, std::initializer_list<std::string_view> drivers) {
  std::map<std::string, std::string> by_bus_id;
  for (const auto& name : kernel.list_directories("/sys/class/drm")) {
    if (!name.starts_with("card") || !parse_number<unsigned>(name.substr(4))) continue;
    const auto folder = fmt::format("/sys/class/drm/{}/device/", name);
    if (is_one_of(keyed_text(kernel.read(folder + "uevent").value_or(""), "DRIVER="), drivers)) {
      by_bus_id[bus_id_of(kernel, folder)] = folder;
    }
  }
  std::vector<std::string> folders;
  folders.reserve(by_bus_id.size());
  for (const auto& entry : by_bus_id) folders.push_back(entry.second);
  return folders;
}

DrmClients drm_clients_of(Kernel& kernel, Pid pid) {
  DrmClients clients;
  for (const auto& entry : kernel.list_numbers(process_path(pid, "fd"))) {
    if (!kernel.link_target(process_path(pid, fmt::format("fd/{}", entry.number))).starts_with("/dev/dri/")) continue;
    const auto info = kernel.read(process_path(pid, fmt::format("fdinfo/{}", entry.number))).value_or("");
    clients.emplace(
        std::pair(keyed_text(info, "drm-pdev:") + keyed_text(info, "pdev:"), keyed_text(info, "drm-client-id:")), info);
  }
  return clients;
}

}  // namespace jobtop
