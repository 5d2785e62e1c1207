include(CheckLinkerFlag)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# The time goes to system calls, so smaller code costs no speed. It compiles sooner, and takes less of a node's memory.
set(CMAKE_CXX_FLAGS_RELEASE "-Os -DNDEBUG")
# Parsing the same headers for every small file would be most of the build's time, and of clang-tidy's.
set(CMAKE_UNITY_BUILD ON CACHE BOOL "Compile each library's files together")
set(CMAKE_UNITY_BUILD_BATCH_SIZE 12)

add_compile_options(-Wall -Wextra -Wconversion -ffunction-sections -fdata-sections)
if(JOBTOP_WERROR)
  add_compile_options(-Werror)
endif()
# Initializers leave members at their defaults on purpose.
add_compile_options(-Wno-missing-field-initializers)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # False alarms of g++ 12's optimiser inside std::string, std::optional and Boost's small_vector.
  add_compile_options(-Wno-restrict -Wno-maybe-uninitialized -Wno-stringop-overread)
endif()
add_compile_definitions(JOBTOP_VERSION="${PROJECT_VERSION}" _FILE_OFFSET_BITS=64)
include_directories(${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR}/generated)
# Binding lazily would bring the loader and the tables of symbols into the memory of each forked collector.
add_link_options(-Wl,--gc-sections -Wl,--as-needed -Wl,-z,now)

if(JOBTOP_SANITIZE OR JOBTOP_FUZZ)
  add_compile_options(-O1 -g1 -fsanitize=address,undefined -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=address,undefined)
elseif(JOBTOP_STATIC)
  # Compute nodes often lack the login node's C++ runtime.
  check_linker_flag(CXX "-static-libstdc++;-static-libgcc" HAS_STATIC_RUNTIME)
  if(HAS_STATIC_RUNTIME)
    string(APPEND CMAKE_EXE_LINKER_FLAGS " -static-libstdc++ -static-libgcc")
  endif()
endif()
if(JOBTOP_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()
