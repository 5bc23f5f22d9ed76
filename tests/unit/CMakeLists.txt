# Processes and servers in memory.
add_library(scene STATIC scene.cc)
target_link_libraries(scene PUBLIC test_base)

add_executable(unit_tests
  agenda_test.cc
  assignment_property_test.cc
  assignment_test.cc
  attendance_test.cc
  cache_test.cc
  checkpoint_test.cc
  concurrent_test.cc
  crash_check_test.cc
  database_replay_test.cc
  database_test.cc
  disk_contract_test.cc
  disk_damage_test.cc
  disk_user.cc
  failed_call_test.cc
  following_test.cc
  format_test.cc
  headers_test.cc
  input_test.cc
  join_test.cc
  kafka_sizing_test.cc
  memory_limit_test.cc
  merge_policy_test.cc
  on_error_test.cc
  provision_test.cc
  restore_test.cc
  rocks_disk_test.cc
  settings_test.cc
  state_folder_test.cc
  sharing_test.cc
  spill_test.cc
  state_test.cc
  takeover_test.cc
  test_kit_test.cc
  time_test.cc
  view_test.cc
  ../../examples/balances/balances_test.cc
  ../../examples/fraud/fraud_test.cc
  ../../examples/order_book/matcher_test.cc)
target_compile_definitions(unit_tests PRIVATE PISTE_SAMPLES="${CMAKE_CURRENT_SOURCE_DIR}/samples")
target_link_libraries(unit_tests PRIVATE scene alerts_proto orders_proto GTest::gtest_main)
gtest_discover_tests(unit_tests DISCOVERY_MODE PRE_TEST PROPERTIES LABELS unit)
