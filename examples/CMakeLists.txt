add_library(payments_proto STATIC)
piste_add_protobuf(payments_proto balances/payments.proto)
target_link_libraries(payments_proto PUBLIC protobuf::libprotobuf)
