#include "collector/stacks/interpreters/java_methods.hpp"

#include <algorithm>

#include "common/base/strings.hpp"

namespace jobtop {
namespace {

// A class does not tell whose it is, so libraries are known by their packages.
FrameOrigin origin_of_class(std::string_view path) {
  const auto is_in = [&](std::initializer_list<std::string_view> packages) {
    return std::any_of(packages.begin(), packages.end(), [&](auto package) { return path.starts_with(package); });
  };
  if (contains(path, "$$Lambda") || is_in({"java/", "javax/", "jdk/", "sun/", "com/sun/", "scala/", "kotlin/"})) {
    return FrameOrigin::kStandard;
  }
  return is_in({"org/apache/", "com/google/", "com/fasterxml/", "org/slf4j/", "ch/qos/", "io/netty/", "it/unimi/",
                "org/eclipse/", "org/codehaus/", "org/springframework/", "groovy/", "htsjdk/", "picocli/"})
             ? FrameOrigin::kPackage
             : FrameOrigin::kUser;
}

}  // namespace

std::uint8_t HotspotNumbers::take_byte() {
  const auto byte = field_of<std::uint8_t>(rest_, 0);
  rest_.remove_prefix(rest_.empty() ? 0 : 1);
  return byte;
}

std::uint32_t HotspotNumbers::take_unsigned() {
  constexpr std::uint32_t kFirstContinuing = 192;
  std::uint32_t sum = 0;
  for (unsigned place = 0; place < 5 && !rest_.empty(); ++place) {
    const std::uint32_t byte = take_byte();
    sum += (byte - least_byte_) << (6 * place);
    if (byte < kFirstContinuing) break;
  }
  return sum;
}

std::int64_t HotspotNumbers::take_signed() {
  const std::int64_t folded = take_unsigned();
  return (folded >> 1) ^ -(folded & 1);
}

// A byte has a step of five bits in bytecode and of three in lines; 255 announces two numbers, and 0 is the end.
std::uint32_t java_line(HotspotNumbers table, std::uint32_t index) {
  std::int64_t at = 0;
  std::int64_t line = 0;
  std::pair<std::int64_t, std::int64_t> best{-1, 0};
  for (auto byte = table.take_byte(); byte != 0; byte = table.take_byte()) {
    at += byte == 255 ? table.take_signed() : byte >> 3U;
    line += byte == 255 ? table.take_signed() : byte & 7U;
    if (at <= index && at >= best.first) best = {at, line};
  }
  return static_cast<std::uint32_t>(std::clamp<std::int64_t>(best.second, 0, INT32_MAX));
}

std::string JavaMethods::symbol_at(Address symbol) const {
  constexpr std::uint16_t kMostBytes = 512;
  // Java 12 to 14 keep the length in the upper half of a word.
  const auto length =
      tables_.has("Symbol::_length") ? tables_("Symbol::_length") : tables_("Symbol::_length_and_refcount") + 2;
  return memory_.read(symbol + tables_("Symbol::_body"),
                      std::min(memory_.at<std::uint16_t>(symbol + length), kMostBytes));
}

const JavaMethod* JavaMethods::at(Address method) {
  constexpr std::size_t kMostLineBytes = 2 * kKiB;
  if (const auto known = methods_.find(method); known != methods_.end()) return &known->second;
  const auto constant = memory_.at(method + tables_("Method::_constMethod"));
  const auto pool = memory_.at(constant + tables_("ConstMethod::_constants"));
  const auto holder = memory_.at(pool + tables_("ConstantPool::_pool_holder"));
  // Words on a stack are only likely to be methods, but a class and its pool point to each other.
  if (pool == 0 || memory_.at(holder + tables_("InstanceKlass::_constants")) != pool) return nullptr;
  const auto symbol_named_at = [&](Address index) {
    const auto number = memory_.at<std::uint16_t>(index);
    return number == 0 ? ""
                       : symbol_at(memory_.at(pool + tables_("ConstantPool") + number * sizeof(Address)) & ~Address{1});
  };
  const auto class_name = symbol_at(memory_.at(holder + tables_("Klass::_name")));
  // A hidden class, such as a lambda's, has its address after its name.
  const auto path = std::string_view(class_name).substr(0, std::min(class_name.find('+'), class_name.find("/0x")));
  const auto file = tables_.has("ConstantPool::_source_file_name_index")
                        ? pool + tables_("ConstantPool::_source_file_name_index")
                        : holder + tables_("InstanceKlass::_source_file_name_index");
  auto& found = methods_[method];
  found.frame = {std::string(base_name(path)) + "." + symbol_named_at(constant + tables_("ConstMethod::_name_index")),
                 "<java>",
                 0,
                 symbol_named_at(file),
                 0,
                 origin_of_class(path)};
  const auto start = constant + tables_("ConstMethod");
  found.bytecode = {start, start + memory_.at<std::uint16_t>(constant + tables_("ConstMethod::_code_size"))};
  const bool has_lines =
      (memory_.at<std::uint8_t>(constant + tables_("ConstMethod::_flags", "ConstMethod::_flags._flags")) & 1U) != 0;
  if (has_lines) found.lines = memory_.read(found.bytecode.end, kMostLineBytes);
  return &found;
}

}  // namespace jobtop
