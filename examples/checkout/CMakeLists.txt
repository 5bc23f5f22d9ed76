add_library(checkout_proto STATIC)
piste_add_protobuf(checkout_proto checkout.proto)
target_link_libraries(checkout_proto PUBLIC protobuf::libprotobuf)

foreach(service shop billing)
  add_executable(${service} ${service}_main.cc)
  target_link_libraries(${service} PRIVATE checkout_proto piste::piste)
endforeach()
