// The languages whose programs run in an interpreter or a virtual machine.
#pragma once

#include <cstdint>
#include <string_view>

namespace jobtop {

// The numbers are stored in recordings.
enum class Language : std::uint8_t { kCompiled, kPython, kR, kJava, kJulia, kMatlab, kOctave, kPerl, kPyPy };

// The language whose interpreter that program or library holds, by its file's name without the folder.
Language language_of_file(std::string_view name);

// For a language whose functions jobtop cannot read: a sentence on what shows them. Empty for any other.
std::string_view how_to_see_functions(Language language);

// What finds a leak in a program of that language.
std::string_view leak_tool(Language language);

}  // namespace jobtop
