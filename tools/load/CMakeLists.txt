# These programs judge piste's results, so they share no code with it.
find_package(CLI11 REQUIRED)

add_library(load_client STATIC connection.cc reader.cc topics.cc writer.cc)
target_include_directories(load_client PUBLIC ..)
target_link_libraries(load_client PUBLIC piste::rdkafka absl::flat_hash_map absl::strings
                                         Threads::Threads)

add_library(load_source STATIC formats.cc source.cc)
piste_add_protobuf(load_source baskets.proto)
target_link_libraries(load_source PUBLIC load_client payments_proto)

add_executable(payments main.cc check.cc send.cc)
target_link_libraries(payments PRIVATE load_source CLI11::CLI11)
