#pragma once

#include <absl/functional/function_ref.h>

#include <future>
#include <string>
#include <vector>

#include "zookeeper/client.h"

namespace piste::zookeeper {

// Requests that do not wait for each other's answers, so that many cost one round trip, and the
// server syncs its disk once for all. It carries them out in order. A watch that fires before a
// request is carried out has been reported by the time that its answer is given.
class Pipeline {
 public:
  struct Answer {
    int code = ZOK;
    std::string data;
    Stat stat{};
    std::vector<std::string> children;
  };

  explicit Pipeline(zhandle_t* handle) : handle_(handle) {}

  void Get(const std::string& path, bool watch);
  void List(const std::string& path, bool watch);
  void Create(const std::string& path, const std::string& data, const ACL_vector& acl, int mode);
  void Set(const std::string& path, const std::string& data);
  void Delete(const std::string& path);

  // One for each request, in order.
  std::vector<Answer> Finish();

 private:
  void Send(absl::FunctionRef<int(const void* promise)> call);

  zhandle_t* handle_;
  std::vector<std::future<Answer>> answers_;
};

}  // namespace piste::zookeeper
