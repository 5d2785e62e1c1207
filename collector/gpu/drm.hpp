// What the kernel's own GPU drivers have in common.
#pragma once

#include <map>

#include "collector/kernel/kernel.hpp"

namespace jobtop {

// What follows `key` on its line.
std::string keyed_text(std::string_view text, std::string_view key);
std::string bus_id_of(Kernel& kernel, const std::string& folder);
// The sysfs folder of each that has one of those drivers, in the order of their bus ids.
std::vector<std::string> find_drm_gpus(Kernel& kernel, std::initializer_list<std::string_view> drivers);

// The fdinfo of a process's clients, by bus id and client id. One can be open under several descriptors.
using DrmClients = std::map<std::pair<std::string, std::string>, std::string>;
DrmClients drm_clients_of(Kernel& kernel, Pid pid);

}  // namespace jobtop
