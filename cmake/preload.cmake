# The library that `jobtop-collector run` preloads into an application. The collector carries it inside itself, so that
# it stays one file.
add_library(jobtop-preload MODULE collector/preload/preload.cpp)
target_compile_options(jobtop-preload PRIVATE -fno-exceptions -fno-sanitize=all)
target_link_options(jobtop-preload PRIVATE -fno-sanitize=all)

set(preload_path ${PROJECT_BINARY_DIR}/libjobtop-preload.so)
add_dependencies(collector_control jobtop-preload)
set_source_files_properties(collector/control/wrapper.cpp PROPERTIES
  COMPILE_DEFINITIONS JOBTOP_PRELOAD_PATH="${preload_path}"
  OBJECT_DEPENDS ${preload_path})

# The library that a batch script preloads under Yama. It is a file, since every child of the script must find it.
add_library(jobtop-allow MODULE collector/preload/allow.cpp)
target_compile_options(jobtop-allow PRIVATE -fno-exceptions -fno-sanitize=all)
target_link_options(jobtop-allow PRIVATE -fno-sanitize=all)
target_link_libraries(jobtop-allow PRIVATE Threads::Threads)
add_dependencies(collector_control jobtop-allow)
