# The `piste` command. Each of its subcommands is a file that enrols itself: see frame/command.h.
find_package(CLI11 REQUIRED)
include(GNUInstallDirs)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
add_executable(piste_command ${sources})
set_target_properties(piste_command PROPERTIES
  OUTPUT_NAME piste RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
target_include_directories(piste_command PRIVATE .)
target_compile_definitions(piste_command PRIVATE PISTE_VERSION="${PROJECT_VERSION}")
target_link_libraries(piste_command PRIVATE piste_internals CLI11::CLI11)

# What `dev` and `new` need lies at the same place from the program, built or installed.
file(RELATIVE_PATH shipped "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_DATADIR}/piste")
set_source_files_properties(dev.cc new.cc PROPERTIES
  COMPILE_DEFINITIONS PISTE_SHIPPED_FILES="${shipped}")
get_filename_component(shipped "${PROJECT_BINARY_DIR}/bin/${shipped}" ABSOLUTE)
file(MAKE_DIRECTORY "${shipped}")
foreach(folder cluster starter)
  file(CREATE_LINK "${PROJECT_SOURCE_DIR}/tools/${folder}" "${shipped}/${folder}" SYMBOLIC)
endforeach()

if(NOT PROJECT_IS_TOP_LEVEL AND NOT PISTE_INSTALL)
  set_target_properties(piste_command PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
