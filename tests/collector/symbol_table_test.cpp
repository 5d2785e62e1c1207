#include "collector/stacks/symbol_table.hpp"

#include <fcntl.h>

#include "tests/support/checks.hpp"

namespace jobtop {
namespace {

std::vector<std::string> names_in(const std::string& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  SymbolTable table(file.get());
  std::vector<std::string> names;
  table.for_each(SymbolTable::Which::kAll, [&](const Symbol& symbol) { names.emplace_back(table.name_of(symbol)); });
  return names;
}

TEST(SymbolTable, NamesOnlyAddressesWithinAFunction) {
  const Descriptor file(open("/proc/self/exe", O_RDONLY | O_CLOEXEC));
  SymbolTable table(file.get());
  Symbol main;
  table.for_each(SymbolTable::Which::kAll, [&](const Symbol& symbol) {
    if (table.name_of(symbol) == "main") main = symbol;
  });
  ASSERT_GT(main.size, 1U);
  const auto names = table.name_functions({1, main.address, main.address + main.size - 1}, &Symbol::address);
  EXPECT_THAT(names,
              ElementsAre(testing::Pair(main.address, "main"), testing::Pair(main.address + main.size - 1, "main")));
}

TEST(SymbolTable, SurvivesADamagedFile) {
  const auto whole = read_user_file("/bin/true", kMiB);
  const auto count = names_in("/bin/true").size();
  EXPECT_GT(count, 0U);
  EXPECT_TRUE(rc::check([&](const std::string& noise, std::uint16_t from_end, bool in_header) {
    auto bytes = whole;
    bytes.replace(in_header ? from_end % 64U : bytes.size() - 1 - from_end % 2048U, noise.size(), noise);
    RC_ASSERT(names_in(ScratchFile(bytes).path()).size() <= bytes.size() / sizeof(Elf64_Sym));
  }));
}

}  // namespace
}  // namespace jobtop
