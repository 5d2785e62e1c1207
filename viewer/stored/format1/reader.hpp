// The bytes of recording format 1, which is frozen: fields follow each other with nothing to tell them apart.
#pragma once

#include <cereal/archives/portable_binary.hpp>
#include <cmath>
#include <sstream>

#include "common/model/process.hpp"

namespace jobtop::format1 {

template <class T>
inline constexpr bool kIsOptional = false;
template <class T>
inline constexpr bool kIsOptional<std::optional<T>> = true;
template <class T>
inline constexpr bool kIsVector = false;
template <class T>
inline constexpr bool kIsVector<std::vector<T>> = true;

// An enumeration, with its last value.
template <class Enum>
struct Choice {
  Enum& value;
  Enum last;
};
template <class Enum>
Choice<Enum> choice(Enum& value, Enum last) {
  return {value, last};
}

// Throws cereal::Exception on malformed input.
class Reader {
 public:
  explicit Reader(std::string bytes)
      : memory_left_(kMemoryPerByte * bytes.size() + kKiB * 64), stream_(std::move(bytes)) {}

  template <class... Values>
  void operator()(Values&&... values) {
    (get(values), ...);
  }
  static void require(bool holds) {
    if (!holds) throw cereal::Exception("malformed");
  }

  std::shared_ptr<const Program> last_program = unknown_program();

 private:
  // No honest message grows by more than this when it is decoded.
  static constexpr std::uint64_t kMemoryPerByte = 64;

  std::uint64_t get_number() {
    std::uint64_t number = 0;
    for (unsigned shift = 0;; shift += 7) {
      require(shift < 64);
      std::uint8_t byte = 0;
      archive_(byte);
      number |= std::uint64_t{byte & 0x7FU} << shift;
      if (byte < 0x80) return number;
    }
  }

  std::size_t get_length(std::size_t element_size) {
    const auto length = get_number();
    require(length <= memory_left_ / element_size);
    memory_left_ -= length * element_size;
    return static_cast<std::size_t>(length);
  }

  template <class Enum>
  void get(Choice<Enum>& chosen) {
    const auto number = get_number();
    require(number <= static_cast<std::uint64_t>(chosen.last));
    chosen.value = static_cast<Enum>(number);
  }

  template <class T>
  void get(T& value) {
    if constexpr (std::is_same_v<T, char>) {
      archive_(value);
    } else if constexpr (std::is_floating_point_v<T>) {
      archive_(value);
      require(std::abs(value) < 1e15F);
    } else if constexpr (std::is_same_v<T, bool>) {
      value = get_number() != 0;
    } else if constexpr (std::is_integral_v<T>) {
      value = static_cast<T>(get_number());
    } else if constexpr (std::is_same_v<T, std::string>) {
      value.resize(get_length(1));
      archive_(cereal::binary_data(value.data(), value.size()));
    } else if constexpr (kIsOptional<T>) {
      value.reset();
      if (get_number() != 0) get(value.emplace());
    } else if constexpr (kIsVector<T>) {
      value.resize(get_length(sizeof(typename T::value_type)));
      for (auto& element : value) get(element);
    } else {
      fields(*this, value);
    }
  }

  std::uint64_t memory_left_;
  std::istringstream stream_;
  cereal::PortableBinaryInputArchive archive_{stream_};
};

}  // namespace jobtop::format1
