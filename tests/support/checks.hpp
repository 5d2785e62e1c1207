// What every test file needs.
#pragma once

#include <gmock/gmock.h>
#include <rapidcheck.h>

#include <filesystem>

#include "common/base/error.hpp"
#include "common/system/files.hpp"

namespace jobtop {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

// The message of the error that `action` throws.
template <class Error = UsageError, class Action>
std::string error_of(Action action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

class ScratchFile {
 public:
  explicit ScratchFile(std::string_view content) { replace_file(path_, content); }
  ScratchFile(const ScratchFile&) = delete;
  ScratchFile& operator=(const ScratchFile&) = delete;
  ~ScratchFile() { std::filesystem::remove(path_); }
  const std::string& path() const { return path_; }

 private:
  static inline int count = 0;
  std::string path_ = testing::TempDir() + "jobtop-" + std::to_string(getpid()) + "-" + std::to_string(++count);
};

}  // namespace jobtop
