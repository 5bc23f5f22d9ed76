# Redrives and replays: in memory, and then as users run them.
add_executable(replay_tests redrive_test.cc replay_test.cc)
target_link_libraries(replay_tests PRIVATE scene GTest::gtest_main)
gtest_discover_tests(replay_tests DISCOVERY_MODE PRE_TEST PROPERTIES LABELS unit)

add_bank(picky_bank picky_bank.cc)

add_executable(real_replay_tests real_test.cc)
target_link_libraries(real_replay_tests PRIVATE command_support GTest::gtest_main)
target_compile_definitions(real_replay_tests PRIVATE PICKY_BANK_PROGRAM="$<TARGET_FILE:picky_bank>")
add_dependencies(real_replay_tests balances picky_bank)
gtest_discover_tests(real_replay_tests DISCOVERY_MODE PRE_TEST PROPERTIES LABELS real TIMEOUT 120)
