find_package(PostgreSQL QUIET)
if(NOT PostgreSQL_FOUND)
  message(STATUS "Leaving out examples/ledger, which needs libpq")
  return()
endif()

add_library(ledger_processor STATIC ledger.cc postgres.cc)
target_link_libraries(ledger_processor
  PUBLIC absl::strings payments_proto piste::piste PostgreSQL::PostgreSQL)

add_executable(ledger main.cc)
target_link_libraries(ledger PRIVATE ledger_processor)
