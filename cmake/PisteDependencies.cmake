# What piste links to. Both the build and the installed package read this file. The targets are
# global so that a project that takes piste with add_subdirectory or FetchContent sees them too.
set(piste_saved_targets_global "${CMAKE_FIND_PACKAGE_TARGETS_GLOBAL}")
set(CMAKE_FIND_PACKAGE_TARGETS_GLOBAL ON)

find_package(Threads REQUIRED)
find_package(absl REQUIRED)
find_package(fmt REQUIRED)
find_package(simdjson REQUIRED)
find_package(spdlog REQUIRED)

# Since version 22, only protobuf's own package knows its dependencies. Debian 12's has none.
find_package(Protobuf CONFIG QUIET)
if(NOT Protobuf_FOUND)
  find_package(Protobuf 3.21 REQUIRED)
endif()

function(piste_import_library name header library package)
  if(TARGET piste::${name})
    return()
  endif()
  find_path(PISTE_${name}_INCLUDE ${header})
  find_library(PISTE_${name}_LIBRARY ${library})
  if(NOT PISTE_${name}_INCLUDE OR NOT PISTE_${name}_LIBRARY)
    message(FATAL_ERROR "piste needs lib${library}. On Debian: apt-get install ${package}")
  endif()
  add_library(piste::${name} UNKNOWN IMPORTED GLOBAL)
  set_target_properties(
    piste::${name} PROPERTIES IMPORTED_LOCATION "${PISTE_${name}_LIBRARY}"
                              INTERFACE_INCLUDE_DIRECTORIES "${PISTE_${name}_INCLUDE}")
endfunction()

piste_import_library(avro avro.h avro libavro-dev)
piste_import_library(curl curl/curl.h curl libcurl4-openssl-dev)
piste_import_library(microhttpd microhttpd.h microhttpd libmicrohttpd-dev)
piste_import_library(prometheus prometheus/registry.h prometheus-cpp-core prometheus-cpp-dev)
piste_import_library(rdkafka librdkafka/rdkafka.h rdkafka librdkafka-dev)
piste_import_library(rocksdb rocksdb/db.h rocksdb librocksdb-dev)
piste_import_library(yaml yaml-cpp/yaml.h yaml-cpp libyaml-cpp-dev)
piste_import_library(zookeeper zookeeper/zookeeper.h zookeeper_mt libzookeeper-mt-dev)
if(PISTE_MIMALLOC)
  piste_import_library(mimalloc mimalloc.h mimalloc libmimalloc-dev)
endif()

set(CMAKE_FIND_PACKAGE_TARGETS_GLOBAL "${piste_saved_targets_global}")
