// How a collector starts on a node. This is all in which a scheduler's launcher, ssh and this machine differ.
#pragma once

#include <map>

#include "common/system/child.hpp"
#include "common/wire/messages.hpp"
#include "viewer/transport/clock.hpp"

namespace jobtop {

using NodeNames = std::vector<std::string>;

struct Launch {
  NodeNames nodes;
  Command arguments;
  // Its path on the nodes; with `upload`, the file here that they are sent.
  std::string collector;
  bool upload = false;
};

// Why a node's collector is not running.
struct LaunchError {
  // Empty if it does not say which node it is.
  std::string node;
  // The cause and the next step.
  std::string text;
  // The file here that would do, for a node that merely lacks it.
  std::string uploadable;
};

// One launch, and the frames that it carries. Letting go of it ends its collectors.
class Connection {
 public:
  // None but `ended` may destroy the connection.
  struct Handlers {
    std::function<void(Message&&)> message = [](Message&&) {};
    std::function<void(const LaunchError&)> launch_error = [](const LaunchError&) {};
    std::function<void(int status)> ended = [](int) {};
    // A line that is no frame.
    std::function<void(std::string_view)> text = [](std::string_view) {};
  };

  virtual ~Connection() = default;
  // To every node of it.
  virtual void send(Body body) = 0;
  virtual void close_input() = 0;
  virtual std::size_t backlog() const = 0;
  virtual std::uint64_t damaged_frames() const = 0;
  // The cause and the next step, for a connection that has ended or does not answer.
  virtual std::string explain_failure() = 0;
  // One of its nodes takes no more input, which in time can clog it for all.
  virtual void note_absence() = 0;
  virtual bool is_clogged() const = 0;
};

// What can be learnt of a node without starting anything on it.
struct NodeProbe {
  // Why a launch would fail, and with it the launch on other nodes; empty otherwise.
  std::string obstacle;
  // The job has nothing running there.
  bool is_vacant = false;
  // Set if the job has no memory to spare there.
  std::optional<MemoryLimit> full_at;
  // It is known to have some.
  bool has_room = false;
};

struct Probe {
  // Those of which anything is known.
  std::map<std::string, NodeProbe> nodes;
  // While this is held, other jobtops wait to start in the same job, so that each sees what the last has left.
  Subscription turn;
  // The most memory that the scheduler has seen a running part of the job use on one node; 0 if it does not say.
  Bytes peak_bytes = 0;
};

class Transport {
 public:
  struct Traits {
    // "steps", "ssh"
    std::string_view name;
    // How long a node may take to say hello.
    Seconds start_timeout = 0;
    // How many nodes may be starting at a time.
    std::size_t most_starting = SIZE_MAX;
    // Our paths mean the same files there.
    bool shares_files = true;
    // If the job gives a node back while a collector runs there, the job's record is marked.
    bool must_leave_vacant_nodes = false;
  };

  virtual ~Transport() = default;
  virtual Traits traits() const = 0;
  // A launch that cannot start ends with a status, like any other that fails.
  virtual std::unique_ptr<Connection> connect(const Launch& launch, Connection::Handlers handlers) = 0;
  // Into the sets that one connection can serve.
  virtual std::vector<NodeNames> split(const NodeNames& nodes) const = 0;
  virtual Subscription probe(const NodeNames& nodes, std::function<void(Probe)> on_result) = 0;
};

// How to start a second program, such as a debugger, on a node where a collector runs.
struct NodeRoute {
  std::shared_ptr<Transport> transport;
  std::string node;
  std::string collector;
};

}  // namespace jobtop
