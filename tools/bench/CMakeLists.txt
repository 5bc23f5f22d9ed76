add_executable(plain_loop plain_loop.cc)
target_link_libraries(plain_loop PRIVATE load_client payments_proto)

add_executable(piste_job piste_job.cc)
piste_add_protobuf(piste_job customers.proto)
target_link_libraries(piste_job PRIVATE piste::piste payments_proto)

add_executable(feature_job feature_job.cc)
target_link_libraries(feature_job PRIVATE piste::piste payments_proto)

add_executable(feature_check feature_check.cc)
target_link_libraries(feature_check PRIVATE load_client payments_proto)

add_custom_target(bench_programs)
add_dependencies(bench_programs payments piste_job plain_loop feature_job feature_check)
if(TARGET ledger)
  add_dependencies(bench_programs ledger)
endif()
