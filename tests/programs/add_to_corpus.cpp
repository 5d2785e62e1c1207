// Copies a recording, without the folders of the machine on which it was made.
#include <iostream>
#include <regex>

#include "viewer/session/recording.hpp"

namespace {

std::string without_local_folders(std::string_view text) {
  static const std::regex temporary(R"(/tmp/(jobtop-test|accept)-[\w-]*(/home)?)");
  static const std::regex made_up_name(R"(/tmp[a-z0-9_]{8}\b)");
  static const std::regex tools(R"(/[\w/.-]*/build-tools/|/var/tmp/jobtop-)");
  auto kept = std::regex_replace(std::regex_replace(std::string(text), temporary, "/home"), made_up_name, "/run");
  kept = std::regex_replace(kept, tools, "/opt/");
  constexpr std::string_view kSource = JOBTOP_SOURCE;
  constexpr std::string_view kNeutral = "/opt/jobtop";
  for (auto at = kept.find(kSource); at != std::string::npos; at = kept.find(kSource, at + kNeutral.size())) {
    kept.replace(at, kSource.size(), kNeutral);
  }
  return kept;
}

}  // namespace

int main(int count, char** words) try {
  if (count != 3) throw std::invalid_argument("name a recording and its copy");
  jobtop::Recording recording(words[1]);
  jobtop::RecordingFile copy(words[2], true);
  for (std::optional moment = recording.at(-1); moment; moment = recording.after(moment->state.time)) {
    copy.add(jobtop::decode_moments(encode_moment(moment->state, {}, without_local_folders)).value().front().state,
             false);
  }
  copy.flush();
  return 0;
} catch (const std::exception& error) {
  std::cerr << "add-to-corpus: " << error.what() << '\n';
  return 1;
}
