# Tests of the `piste` command, which they run as its users do.
add_library(command_support STATIC run_piste.cc)
target_include_directories(command_support PUBLIC .)
target_link_libraries(command_support PUBLIC real_support)
target_compile_definitions(command_support PUBLIC PISTE_PROGRAM="$<TARGET_FILE:piste_command>")
add_dependencies(command_support piste_command)
