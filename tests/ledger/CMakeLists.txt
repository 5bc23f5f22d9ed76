# examples/ledger against the servers of tools/cluster/cluster, and a PostgreSQL of each test's own.
if(NOT TARGET ledger)
  add_test(NAME Ledger.NeedsLibpq COMMAND "${CMAKE_COMMAND}" -E false)
  set_tests_properties(Ledger.NeedsLibpq PROPERTIES LABELS real)
  return()
endif()

add_executable(scripted_ledger scripted_ledger.cc)
target_include_directories(scripted_ledger PRIVATE "${PROJECT_SOURCE_DIR}/examples")
target_compile_options(scripted_ledger PRIVATE -O0)
target_link_libraries(scripted_ledger PRIVATE ledger_processor)

add_executable(ledger_tests ledger_test.cc postgres_server.cc)
target_link_libraries(ledger_tests PRIVATE ledger_processor real_support GTest::gtest_main)
target_compile_definitions(ledger_tests PRIVATE
  LEDGER_PROGRAM="$<TARGET_FILE:ledger>"
  LEDGER_SCHEMA="${PROJECT_SOURCE_DIR}/examples/ledger/schema.sql"
  POSTGRES_PROGRAM="${PROJECT_SOURCE_DIR}/tools/postgres"
  SCRIPTED_LEDGER_PROGRAM="$<TARGET_FILE:scripted_ledger>")
add_dependencies(ledger_tests ledger scripted_ledger)
gtest_discover_tests(ledger_tests DISCOVERY_MODE PRE_TEST PROPERTIES LABELS real TIMEOUT 180)
