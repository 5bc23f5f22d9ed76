// Reaching the servers that the settings name.
#pragma once

#include <absl/status/statusor.h>

#include <memory>
#include <string>

#include "engine/topic_names.h"
#include "errors.h"
#include "frame/console.h"
#include "service/remote_servers.h"

namespace piste::command {

inline engine::Report NotesTo(Console& console) {
  return [&console](engine::Severity severity, const std::string& message) {
    if (severity != engine::Severity::kInfo) console.Note(message);
  };
}

inline absl::StatusOr<std::unique_ptr<service::RemoteServers>> OpenServers(
    const service::Settings& settings, Console& console) {
  return service::RemoteServers::Open(settings, NotesTo(console));
}

inline absl::StatusOr<engine::TopicFacts> DescribeTopic(engine::Catalog& catalog,
                                                        const std::string& topic) {
  PISTE_RETURN_IF_ERROR(engine::CheckTopicName(topic));
  PISTE_ASSIGN_OR_RETURN(const engine::Topics topics, catalog.Describe({topic}));
  if (!topics.empty()) return topics.begin()->second;
  return absl::NotFoundError(fmt::format("the topic {} does not exist. Check its name", topic));
}

}  // namespace piste::command
