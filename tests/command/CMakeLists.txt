# Tests of the `piste` command, which they run as its users do.
add_library(command_support STATIC run_piste.cc)
target_include_directories(command_support PUBLIC .)
target_link_libraries(command_support PUBLIC real_support)
target_compile_definitions(command_support PUBLIC PISTE_PROGRAM="$<TARGET_FILE:piste_command>")
add_dependencies(command_support piste_command)

add_executable(command_tests frame_test.cc journal_test.cc records_test.cc state_test.cc)
target_link_libraries(command_tests PRIVATE command_support piste::testing GTest::gtest_main)
target_compile_definitions(command_tests PRIVATE
  PAYMENTS_PROTO="${PROJECT_SOURCE_DIR}/examples/balances/payments.proto")
gtest_discover_tests(command_tests DISCOVERY_MODE PRE_TEST PROPERTIES LABELS real TIMEOUT 120)
