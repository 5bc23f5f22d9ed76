# `cpack` in the build folder packs what `cmake --install` gives as one .deb.
set(CPACK_GENERATOR DEB)
set(CPACK_SOURCE_GENERATOR "")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_MAINTAINER "The piste project" CACHE STRING "Who answers for the .deb")
set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "C++ library for exactly-once stateful Kafka services")
set(CPACK_PACKAGE_DESCRIPTION
    "The headers, the static libraries, the CMake package, the manual and the piste command.")

# dpkg-shlibdeps finds what the command needs. These are what find_package(piste) looks for.
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(needed
  libabsl-dev libavro-dev "libcurl4-openssl-dev | libcurl-dev" libfmt-dev libmicrohttpd-dev
  libprotobuf-dev librdkafka-dev librocksdb-dev libsimdjson-dev libspdlog-dev libyaml-cpp-dev
  libzookeeper-mt-dev nlohmann-json3-dev prometheus-cpp-dev protobuf-compiler)
if(PISTE_MIMALLOC)
  list(APPEND needed libmimalloc-dev)
endif()
list(JOIN needed ", " CPACK_DEBIAN_PACKAGE_DEPENDS)

set(for_new cmake g++ libgtest-dev make)
set(for_dev "default-jre-headless | java17-runtime-headless" libslf4j-java libzookeeper-java maven
            python3)
string(JOIN ", " CPACK_DEBIAN_PACKAGE_RECOMMENDS ${for_new} ${for_dev})

include(CPack)
