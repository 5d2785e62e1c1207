// How a command starts on a node. This is all in which Slurm, ssh and this machine differ.
#pragma once

#include "common/settings/settings.hpp"
#include "viewer/transport/slurm.hpp"

namespace jobtop {

enum class Launcher : std::uint8_t { kLocal, kSsh, kSrun };

// What the node's shell prints, before the node's name, when it has no collector or cannot run it.
inline constexpr std::string_view kMissingMark = "jobtop-missing:";
inline constexpr std::string_view kFailedMark = "jobtop-failed:";

struct Route {
  Launcher launcher = Launcher::kLocal;
  // For srun.
  std::string raw_id;
  // No node is in two of them.
  std::vector<JobComponent> components;
  std::string collector;
  Command ssh;
  std::vector<std::string> srun_options;
  Seconds connect_seconds = 0;

  std::vector<std::string> nodes() const;
  const JobComponent& component_of(const std::string& node) const;
  ChildCleanup cleanup() const;
  // How long a node may take to say hello. srun gives up on a refused step, so while it lives it is only slow.
  Seconds start_timeout() const { return connect_seconds * (launcher == Launcher::kSrun ? 4 : 1); }

  // Runs the collector with `arguments` on `nodes`, which share a component; over ssh there is only one. The command
  // always ends with status 0 on the nodes. With `upload_bytes`, the collector's file comes first on its stdin.
  Command start(const std::vector<std::string>& nodes, const Command& arguments,
                std::optional<Bytes> upload_bytes = std::nullopt) const;
};

Route make_route(Launcher launcher, const Settings& settings, std::vector<JobComponent> components,
                 std::string raw_id = "");

// One dead node spoils a step's start and marks the job. This makes no step and no file, but every node must answer it.
Command probe_command(const JobComponent& component);
std::vector<std::string> parse_dead_nodes(std::string_view probe_errors);

}  // namespace jobtop
