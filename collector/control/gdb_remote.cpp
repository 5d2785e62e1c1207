#include "collector/control/gdb_remote.hpp"

#include <fmt/format.h>

#include <utility>

namespace jobtop {
namespace {

// Adds a byte to `packet`. Returns false for one that lies between packets.
bool collect(std::string& packet, char byte) {
  if (packet.empty() && byte != '$' && byte != '%') return false;
  packet += byte;
  return true;
}

bool is_complete(const std::string& packet) { return packet.size() >= 4 && packet[packet.size() - 3] == '#'; }

std::string payload_of(const std::string& packet) { return packet.substr(1, packet.size() - 4); }

}  // namespace

std::string gdb_packet(std::string_view payload) {
  unsigned sum = 0;
  for (const char byte : payload) sum += static_cast<unsigned char>(byte);
  return fmt::format("${}#{:02x}", payload, sum % 256);
}

void GdbRemoteFilter::interrupt() {
  if (!running_ || interrupted_) return;
  interrupted_ = true;
  stop_debuggee_();
}

std::string GdbRemoteFilter::from_gdb(std::string_view bytes) {
  std::string passed;
  for (const char byte : bytes) {
    if (!collect(gdb_packet_, byte)) {
      byte == '\x03' ? interrupt() : passed.push_back(byte);
    } else if (is_complete(gdb_packet_)) {
      const auto payload = payload_of(gdb_packet_);
      if (payload == "k" || payload.starts_with("vKill")) {
        was_told_to_kill_ = true;
        gdb_packet_.clear();
      }
      if (payload.starts_with('Z')) breakpoints_.insert(payload.substr(1, payload.find(';') - 1));
      if (payload.starts_with('z')) breakpoints_.erase(payload.substr(1));
      if (payload.starts_with("vCont;") || payload.find_first_of("cCsS") == 0) running_ = true;
      if (payload == "vCtrlC") {
        // Non-stop mode's interrupt wants an OK, which this harmless packet gets it.
        running_ = true;
        interrupt();
        gdb_packet_ = gdb_packet("qSymbol::");
        answering_for_interrupt_ = true;
      }
      passed += std::exchange(gdb_packet_, "");
    }
  }
  return passed;
}

std::string GdbRemoteFilter::from_server(std::string_view bytes) {
  std::string passed;
  for (const char byte : bytes) {
    if (!collect(server_packet_, byte)) {
      passed += byte;
    } else if (is_complete(server_packet_)) {
      auto payload = payload_of(server_packet_);
      const std::size_t start = payload.starts_with("Stop:") ? 5 : 0;
      if (server_packet_.front() == '$' && std::exchange(answering_for_interrupt_, false)) {
        server_packet_ = gdb_packet("OK");
      } else if (running_ && payload.find_first_of("TSWX", start) == start) {
        running_ = false;
        // In gdb's numbering 0x11 is SIGSTOP and 2 is SIGINT, which gdb does not pass on when it continues.
        if (interrupted_ && payload.compare(start, 3, "T11") == 0) {
          interrupted_ = false;
          server_packet_ = server_packet_.front() + gdb_packet(payload.replace(start, 3, "T02")).substr(1);
        }
      }
      passed += std::exchange(server_packet_, "");
    }
  }
  return passed;
}

std::vector<std::string> GdbRemoteFilter::detach_packets() const {
  std::vector<std::string> packets;
  packets.reserve(breakpoints_.size() + 1);
  for (const auto& breakpoint : breakpoints_) packets.push_back(gdb_packet("z" + breakpoint));
  packets.push_back(gdb_packet(fmt::format("D;{:x}", debuggee_)));
  return packets;
}

}  // namespace jobtop
