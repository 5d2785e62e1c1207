#include "tests/support/parsers.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  if (size > 0) jobtop::feed_parser(data[0], {reinterpret_cast<const char*>(data) + 1, size - 1});
  return 0;
}
