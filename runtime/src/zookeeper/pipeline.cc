#include "zookeeper/pipeline.h"

#include <chrono>
#include <memory>
#include <utility>

namespace piste::zookeeper {
namespace {

using Answer = Pipeline::Answer;
using Promise = std::promise<Answer>;

constexpr std::chrono::milliseconds kCheckHandleEvery(50);

void Keep(const void* promise, Answer answer) {
  const std::unique_ptr<Promise> owned(static_cast<Promise*>(const_cast<void*>(promise)));
  owned->set_value(std::move(answer));
}

void OnData(int code, const char* data, int size, const Stat* stat, const void* promise) {
  Answer answer{.code = code};
  if (code == ZOK) answer.stat = *stat;
  if (code == ZOK && size > 0) answer.data.assign(data, size);
  Keep(promise, std::move(answer));
}

void OnChildren(int code, const String_vector* names, const void* promise) {
  Answer answer{.code = code};
  if (code == ZOK) answer.children.assign(names->data, names->data + names->count);
  Keep(promise, std::move(answer));
}

void OnDeleted(int code, const void* promise) { Keep(promise, {.code = code}); }

template <class Result>
void OnWritten(int code, const Result* /*result*/, const void* promise) {
  Keep(promise, {.code = code});
}

}  // namespace

void Pipeline::Get(const std::string& path, bool watch) {
  Send([&](const void* promise) {
    return zoo_aget(handle_, path.c_str(), watch ? 1 : 0, OnData, promise);
  });
}

void Pipeline::List(const std::string& path, bool watch) {
  Send([&](const void* promise) {
    return zoo_aget_children(handle_, path.c_str(), watch ? 1 : 0, OnChildren, promise);
  });
}

void Pipeline::Create(const std::string& path, const std::string& data, const ACL_vector& acl,
                      int mode) {
  Send([&](const void* promise) {
    return zoo_acreate(handle_, path.c_str(), data.data(), static_cast<int>(data.size()), &acl,
                       mode, OnWritten<char>, promise);
  });
}

void Pipeline::Set(const std::string& path, const std::string& data) {
  Send([&](const void* promise) {
    return zoo_aset(handle_, path.c_str(), data.data(), static_cast<int>(data.size()), -1,
                    OnWritten<Stat>, promise);
  });
}

void Pipeline::Delete(const std::string& path) {
  Send([&](const void* promise) {
    return zoo_adelete(handle_, path.c_str(), -1, OnDeleted, promise);
  });
}

void Pipeline::Send(absl::FunctionRef<int(const void* promise)> call) {
  auto* promise = new Promise();  // The completion frees it.
  answers_.push_back(promise->get_future());
  if (const int code = call(promise); code != ZOK) Keep(promise, {.code = code});
}

std::vector<Answer> Pipeline::Finish() {
  // A request that is queued just as the session expires is not answered until the handle closes.
  const auto await = [&](std::future<Answer>& answer) -> Answer {
    while (is_unrecoverable(handle_) == ZOK) {
      if (answer.wait_for(kCheckHandleEvery) == std::future_status::ready) return answer.get();
    }
    return {.code = ZINVALIDSTATE};
  };
  std::vector<Answer> answers;
  answers.reserve(answers_.size());
  for (std::future<Answer>& answer : answers_) answers.push_back(await(answer));
  answers_.clear();
  return answers;
}

}  // namespace piste::zookeeper
