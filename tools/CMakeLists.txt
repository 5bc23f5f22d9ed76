add_subdirectory(load)
add_subdirectory(bench)
