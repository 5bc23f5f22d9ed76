// The servers that tools/cluster/cluster has started for the tests.
#pragma once

#include <cstddef>
#include <memory>
#include <string>

#include "zookeeper/session.h"

namespace piste::real {

// Throws if it is not set.
std::string ClusterVariable(const char* name);
inline std::string Brokers() { return ClusterVariable("KAFKA_BROKERS"); }
inline std::string ZooKeeperServers() { return ClusterVariable("ZOOKEEPER_SERVERS"); }

// For an app, a topic or a writer, so that tests can share a cluster.
std::string UniqueName();
// They do not compress.
std::string RandomBytes(size_t size);

// A ZooKeeper client that has no credentials.
std::unique_ptr<zookeeper::Session> ConnectAsStranger();

// While it lives, all servers of one kind are away. Only tests that run alone may have one.
class Outage {
 public:
  // `fault` is freeze, kill or wipe. `kind` is kafka or zookeeper.
  Outage(const std::string& fault, std::string kind);
  Outage(const Outage&) = delete;
  Outage& operator=(const Outage&) = delete;
  ~Outage();

 private:
  std::string cure_;
  std::string kind_;
};

}  // namespace piste::real
