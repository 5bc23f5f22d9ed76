# Tests against the servers that tools/cluster/cluster starts.
set(cluster "${PROJECT_SOURCE_DIR}/tools/cluster/cluster")

add_bank(scripted_bank support/scripted_bank.cc)

add_executable(seat_holder support/seat_holder.cc)
target_compile_options(seat_holder PRIVATE -O0)
target_link_libraries(seat_holder PRIVATE piste_internals)

add_library(real_support STATIC
  support/bank.cc
  support/child.cc
  support/cluster.cc
  support/kafka_client.cc
  support/proxy.cc)
target_include_directories(real_support PUBLIC .)
target_link_libraries(real_support PUBLIC test_base absl::cleanup)
target_compile_definitions(real_support PUBLIC
  BALANCES_PROGRAM="$<TARGET_FILE:balances>"
  CLUSTER_PROGRAM="${cluster}"
  SCRIPTED_BANK_PROGRAM="$<TARGET_FILE:scripted_bank>")

add_executable(real_tests
  cache_test.cc
  concurrent_test.cc
  dead_process_test.cc
  fleet_test.cc
  group_ownership_test.cc
  input_test.cc
  join_test.cc
  log_contract_test.cc
  on_error_test.cc
  outage_test.cc
  ownership_contract_test.cc
  records_test.cc
  startup_test.cc
  stopping_test.cc
  takeover_test.cc
  time_test.cc
  without_zookeeper_test.cc
  zookeeper_ownership_test.cc)
piste_add_protobuf(real_tests "${PROJECT_SOURCE_DIR}/examples/counter/count.proto")
target_link_libraries(real_tests PRIVATE real_support GTest::gtest_main)
target_compile_definitions(real_tests PRIVATE
  COUNTER_PROGRAM="$<TARGET_FILE:counter>"
  SEAT_HOLDER_PROGRAM="$<TARGET_FILE:seat_holder>")
add_dependencies(real_tests balances counter scripted_bank seat_holder)

set(run_alone "*ServerAway.*")
# Wiping ZooKeeper would wreck a shared cluster whose Kafka lives in it.
set(on_secure_cluster "Secure.*:ZooKeeperWiped.*")
set(on_kafka_3 "Discovery.*")

gtest_discover_tests(real_tests DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES
  TEST_FILTER "-${run_alone}:${on_secure_cluster}:${on_kafka_3}"
  PROPERTIES LABELS real TIMEOUT 120)
# The timeout outlasts the test's own waits, so that it always gets to bring its server back.
gtest_discover_tests(real_tests DISCOVERY_MODE PRE_TEST TEST_FILTER "${run_alone}"
  PROPERTIES LABELS real TIMEOUT 240 RUN_SERIAL ON)

add_test(NAME OwnCluster.Secure
  COMMAND "${cluster}" run --secure -- $<TARGET_FILE:real_tests>
          "--gtest_filter=${on_secure_cluster}")
add_test(NAME OwnCluster.Kafka3
  COMMAND "${cluster}" run --kafka 3.9.1 -- $<TARGET_FILE:real_tests>
          "--gtest_filter=${on_kafka_3}:LogContract.*Fenc*/Real:Takeover.Sigkill*:WithoutZooKeeper.AFrozen*")
# A starting JVM would starve the tests that measure time. The first run also downloads Kafka.
set_tests_properties(OwnCluster.Secure OwnCluster.Kafka3 PROPERTIES
  LABELS real TIMEOUT 600 RUN_SERIAL ON FAIL_REGULAR_EXPRESSION "Running 0 tests")
