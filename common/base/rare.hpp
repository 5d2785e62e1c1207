// An optional value that few of its holders have, and that then takes only a pointer. Copies share it.
#pragma once

#include <memory>

namespace jobtop {

template <class Value>
class Rare {
 public:
  Rare() = default;
  Rare(Value value) : value_(std::make_shared<const Value>(std::move(value))) {}

  explicit operator bool() const { return value_ != nullptr; }
  const Value& operator*() const { return *value_; }
  const Value* operator->() const { return value_.get(); }
  Value value_or(Value otherwise) const { return value_ ? *value_ : std::move(otherwise); }
  // Whether one is a copy of the other.
  bool is_same(const Rare& other) const { return value_ == other.value_; }
  void reset() { value_.reset(); }

 private:
  std::shared_ptr<const Value> value_;
};

}  // namespace jobtop
