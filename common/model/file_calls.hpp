// The functions of the C library that work on files, by their plain names.
#pragma once

#include "common/base/strings.hpp"

namespace jobtop {

inline bool reads_or_writes(std::string_view function) {
  return is_one_of(function, {"read", "write", "readv", "writev", "pread", "pwrite", "preadv", "pwritev"});
}

// As its first argument.
inline bool takes_descriptor(std::string_view function) {
  return reads_or_writes(function) ||
         is_one_of(function, {"lseek", "fsync", "fdatasync", "sync_file_range", "fstat", "ftruncate", "fallocate",
                              "posix_fadvise", "fcntl", "flock", "fchmod", "futimens", "getdents"});
}

inline bool is_file_call(std::string_view function) {
  return takes_descriptor(function) ||
         is_one_of(function, {"open",      "openat",   "creat",    "close",     "stat",     "lstat",     "fstatat",
                              "fxstat",    "fxstatat", "xstat",    "lxstat",    "statx",    "statfs",    "access",
                              "faccessat", "unlink",   "unlinkat", "rename",    "renameat", "renameat2", "link",
                              "linkat",    "symlink",  "readlink", "mkdir",     "mkdirat",  "rmdir",     "chmod",
                              "utimensat", "truncate", "getxattr", "lgetxattr", "chdir",    "getcwd"});
}

}  // namespace jobtop
