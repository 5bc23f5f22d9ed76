add_executable(producer_tests kit_test.cc real_test.cc)
target_link_libraries(producer_tests PRIVATE real_support GTest::gtest_main)

gtest_discover_tests(producer_tests DISCOVERY_MODE PRE_TEST
  TEST_FILTER "-RealProducer.*:ProducerServerAway.*"
  PROPERTIES LABELS unit TIMEOUT 60)
gtest_discover_tests(producer_tests DISCOVERY_MODE PRE_TEST TEST_FILTER "RealProducer.*"
  PROPERTIES LABELS real TIMEOUT 120)
gtest_discover_tests(producer_tests DISCOVERY_MODE PRE_TEST TEST_FILTER "ProducerServerAway.*"
  PROPERTIES LABELS real TIMEOUT 240 RUN_SERIAL ON)
