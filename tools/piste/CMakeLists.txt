# The `piste` command. Each of its subcommands is a file that enrols itself: see frame/command.h.
find_package(CLI11 REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
add_executable(piste_command ${sources})
set_target_properties(piste_command PROPERTIES OUTPUT_NAME piste)
target_include_directories(piste_command PRIVATE .)
target_compile_definitions(piste_command PRIVATE PISTE_VERSION="${PROJECT_VERSION}")
target_link_libraries(piste_command PRIVATE piste_internals CLI11::CLI11)
if(NOT PROJECT_IS_TOP_LEVEL AND NOT PISTE_INSTALL)
  set_target_properties(piste_command PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
