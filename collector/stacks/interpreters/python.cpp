// CPython's frames, from its own records.
#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "collector/stacks/interpreters/interpreter.hpp"
#include "collector/stacks/interpreters/python_threads.hpp"
#include "common/base/safe_text.hpp"
#include "common/base/strings.hpp"

namespace jobtop {
namespace {

// By the file that holds its code.
Frame python_frame(std::string function, std::string_view path) {
  Frame frame{std::move(function), std::string(kPythonModule), 0, std::string(base_name(path)), 0, FrameOrigin::kUser};
  const auto library_from = [&](std::size_t slash, FrameOrigin origin) {
    // "torch/utils/data/dataloader.py" is in torch.utils.data, and "six.py" in six.
    const auto inside = path.substr(slash + 1);
    frame.module = inside.substr(0, contains(inside, "/") ? inside.rfind('/') : inside.find('.'));
    std::replace(frame.module.begin(), frame.module.end(), '/', '.');
    frame.origin = origin;
  };
  const auto standard = std::min(path.rfind("/lib/python3"), path.rfind("/lib64/python3"));
  // Methods such as a dataclass's are compiled from a string too.
  const bool is_typed_in = is_one_of(path, {"<string>", "<stdin>"}) && !frame.function.starts_with("__");
  if (const auto packages = path.rfind("-packages/"); packages != std::string_view::npos) {
    library_from(path.find('/', packages), FrameOrigin::kPackage);
  } else if (standard != std::string_view::npos) {
    library_from(path.find('/', path.find("python3", standard)), FrameOrigin::kStandard);
  } else if (path.starts_with('<') && !is_typed_in && !path.starts_with("<ipython")) {
    frame.origin = FrameOrigin::kStandard;
  }
  return frame;
}

class Python : public Interpreter {
 public:
  Python(const AddressSpace& space, const PythonLayout& layout, Address anchor, Address code_type)
      : threads(space, layout, anchor), memory_(space.tid()), layout_(layout), code_type_(code_type) {}

  std::optional<ScriptCalls> read_calls(Pid tid) override;
  NamedCalls name_calls(Pid tid, const ScriptCalls& calls) override;
  Pid lock_holder() override { return threads.lock_holder(); }

  PythonThreads threads;

 private:
  struct Code {
    Frame frame;
    std::string lines;
    std::map<std::int64_t, ScriptFrameId> by_offset;
  };

  std::string text_at(Address object) const;
  Code& code_of(std::string_view record);
  Address bytecode_of(const ScriptCall& call, std::string_view record) const;

  ProcessMemory memory_;
  PythonLayout layout_;
  Address code_type_;
  std::map<Pid, LinkedRecords> frames_of_thread_;
  // By what a code object points to, since another may take its place.
  std::map<std::array<Address, 4>, Code> codes_;
};

std::optional<ScriptCalls> Python::read_calls(Pid tid) {
  // From here on, a frame marks where C has entered the interpreter, and has no code.
  constexpr std::uint8_t kFirstMarkingOwner = 3;
  // From 3.14, the low bits of the pointer to the code are flags.
  constexpr Address kFlags = 3;
  const auto state = threads.state_of(tid);
  auto frame = state == 0 ? 0 : memory_.at(state + layout_.top_frame);
  if (frame != 0 && layout_.frame_in_record) frame = memory_.at(frame + *layout_.frame_in_record);
  ScriptCalls calls;
  if (frame == 0) return calls;
  auto& frames = frames_of_thread_[tid];
  frames.refresh(memory_, std::max({layout_.caller + 8, layout_.code + 8, layout_.position + 8, layout_.owner + 1}));
  while (frame != 0 && calls.size() < kMostScriptCalls) {
    const auto record = frames.take(memory_, frame);
    if (record.empty()) return std::nullopt;
    frame = field_of(record, layout_.caller);
    if (layout_.owner != 0 && field_of<std::uint8_t>(record, layout_.owner) >= kFirstMarkingOwner) continue;
    const auto index = std::int64_t{field_of<std::int32_t>(record, layout_.position)} * (layout_.minor == 10 ? 2 : 1);
    calls.push_back({field_of(record, layout_.code) & ~kFlags,
                     layout_.minor < 11 ? static_cast<Address>(index) : field_of(record, layout_.position)});
  }
  std::reverse(calls.begin(), calls.end());
  return calls;
}

std::string Python::text_at(Address object) const {
  constexpr std::size_t kMostCharacters = 1024;
  const auto head = memory_.read(object, layout_.ascii_data);
  const auto length = std::min<std::size_t>(field_of(head, layout_.text_length), kMostCharacters);
  const auto flags = field_of<std::uint32_t>(head, layout_.text_state) >> layout_.text_kind_bit;
  if ((flags & 16U) != 0) return memory_.read(object + layout_.ascii_data, length);
  // Other text has two more words before it, and up to 3.11 a third.
  const std::size_t width = flags & 7U;
  const auto characters = memory_.read(object + layout_.ascii_data + (layout_.minor < 12 ? 24 : 16), length * width);
  std::string text;
  for (std::size_t at = 0; at < characters.size(); at += width) {
    append_utf8(text, width == 1   ? field_of<std::uint8_t>(characters, at)
                      : width == 2 ? field_of<char16_t>(characters, at)
                                   : field_of<char32_t>(characters, at));
  }
  return text;
}

Python::Code& Python::code_of(std::string_view record) {
  constexpr std::size_t kMostTableBytes = 256 * kKiB;
  const std::array key{field_of(record, layout_.name), field_of(record, layout_.file), field_of(record, layout_.lines),
                       Address{field_of<std::uint32_t>(record, layout_.first_line)}};
  const auto [entry, is_new] = codes_.try_emplace(key);
  if (is_new) {
    const auto size = std::min<std::size_t>(memory_.at(key[2] + layout_.bytes_size), kMostTableBytes);
    entry->second = {python_frame(text_at(key[0]), text_at(key[1])), memory_.read(key[2] + layout_.bytes_data, size)};
  }
  return entry->second;
}

Address Python::bytecode_of(const ScriptCall& call, std::string_view record) const {
  constexpr std::size_t kMostCopies = 512;
  if (layout_.minor < 11) return field_of(record, layout_.bytecode) + layout_.bytes_data;
  if (layout_.bytecode_copies == 0) return call.code + layout_.bytecode;
  // The thread runs the copy that starts last before its position. Their list starts with its length.
  const auto list = field_of(record, layout_.bytecode_copies);
  const auto copies =
      memory_.read(list + sizeof(Address), std::min<std::size_t>(memory_.at(list), kMostCopies) * sizeof(Address));
  Address start = 0;
  for (std::size_t at = 0; at < copies.size(); at += sizeof(Address)) {
    if (field_of(copies, at) <= call.position) start = std::max(start, field_of(copies, at));
  }
  return start;
}

NamedCalls Python::name_calls(Pid /*tid*/, const ScriptCalls& calls) {
  // The evaluator's register points to the next instruction. From 3.11, up to five words of cache lie between.
  const Address reach = layout_.minor < 11 ? 2 : 12;
  std::vector<Address> addresses;
  for (const auto& call : calls) addresses.push_back(call.code);
  const auto records = memory_.read_each(
      addresses, std::max({layout_.lines, layout_.name, layout_.file, layout_.bytecode_copies}) + sizeof(Address));
  if (records.size() < calls.size()) return {};
  NamedCalls named;
  if (calls.size() == kMostScriptCalls) named.frames.push_back(add_frame(gap_frame()));
  for (std::size_t index = 0; index < calls.size(); ++index) {
    if (field_of(records[index], layout_.type) != code_type_) return {};
    auto& code = code_of(records[index]);
    const auto bytecode = bytecode_of(calls[index], records[index]);
    const auto offset = static_cast<std::int64_t>(calls[index].position - (layout_.minor < 11 ? 0 : bytecode));
    auto& id = code.by_offset[offset];
    if (id == 0) {
      code.frame.line =
          python_line(layout_.minor, code.lines, field_of<std::int32_t>(records[index], layout_.first_line), offset);
      id = add_frame(code.frame);
    }
    // A forked worker still has the frames in which its parent started it, and will never return to them.
    if (code.frame.function == "_bootstrap" && code.frame.module == "multiprocessing") named.frames.clear();
    // From 3.13, a frame without source checks what each __init__ returns.
    if (code.frame.file != "__init__") named.frames.push_back(id);
    const auto instruction = bytecode + static_cast<Address>(offset);
    named.instruction = {instruction, instruction + reach + 1};
  }
  return named;
}

}  // namespace

std::unique_ptr<Interpreter> open_python(AddressSpace& space, const Mapping& library, std::string& problem) {
  auto exports =
      space.exports_of(library, {"PyCode_Type", "_PyEval_EvalFrameDefault", "_PyRuntime", "_PyThreadState_Current",
                                 "Py_Version", "Py_NewRef", "PyFrame_GetBack", "PyConfig_Read"});
  if (!exports.contains("PyCode_Type")) {
    // Otherwise this is a program that only calls libpython.
    if (library.is_deleted) problem = unreadable_functions("Python", "its files have been replaced since it started");
    return nullptr;
  }
  const ProcessMemory memory(space.tid());
  const auto has = [&](const char* name) { return exports.contains(name); };
  // Older versions are known by the functions that each has added.
  const unsigned minor = has("Py_Version")        ? (memory.at<unsigned>(exports["Py_Version"].start) >> 16U) & 255U
                         : has("Py_NewRef")       ? 10
                         : has("PyFrame_GetBack") ? 9
                         : has("PyConfig_Read")   ? 8
                         : has("_PyRuntime")      ? 7
                         : has("_PyEval_EvalFrameDefault") ? 6
                                                           : 0;
  const auto anchor = exports[minor > 6 ? "_PyRuntime" : "_PyThreadState_Current"].start;
  const auto layout = python_layout(minor, memory.read(anchor, kDebugOffsetsBytes));
  if (!layout) {
    problem = unreadable_functions(
        "Python", minor == 0 ? "it is older than 3.6" : fmt::format("this jobtop does not know version 3.{}", minor));
    return nullptr;
  }
  auto python = std::make_unique<Python>(space, *layout, anchor, exports["PyCode_Type"].start);
  python->evaluator = exports["_PyEval_EvalFrameDefault"];
  return python->threads.has_interpreter() ? std::move(python) : nullptr;
}

}  // namespace jobtop
