#include <piste/app.h>

#include <algorithm>

#include "errors.h"
#include "service/logging.h"
#include "service/planning/blueprint.h"
#include "service/process/verbs.h"
#include "service/runtime.h"
#include "service/settings/flags.h"

namespace piste {

App::App(std::string_view name, int argc, const char* const* argv)
    : App(name, std::vector<std::string>(argv + std::min(argc, 1), argv + argc)) {}

App::App(std::string_view name, const std::vector<std::string>& flags) : App(name) {
  blueprint_->mistake =
      service::Configure(service::Program::kApp, flags, blueprint_->settings, blueprint_->help);
  blueprint_->has_sound_settings = blueprint_->mistake.ok();
}

App::App(std::string_view name)
    : blueprint_(std::make_unique<service::Blueprint>()),
      runtime_(std::make_unique<service::Runtime>()) {
  blueprint_->settings.name = name;
}

App::~App() {
  Stop();
  Wait().IgnoreError();
  if (const auto& logger = blueprint_->settings.log.logger) logger->Withdraw();
}

std::string App::Setting(std::string_view key, std::string_view fallback) {
  blueprint_->app_keys_read.emplace(key);
  const auto given = blueprint_->settings.app.find(key);
  return given != blueprint_->settings.app.end() ? given->second : std::string(fallback);
}

std::shared_ptr<const internal::RegisteredTopic> App::RegisterTopic(std::string_view name,
                                                                    const internal::ValueType& type,
                                                                    const Format& format) {
  auto& topics = blueprint_->wiring.topics;
  const auto known = std::ranges::find(topics, name, &internal::RegisteredTopic::name);
  if (known == topics.end()) {
    return topics.emplace_back(std::make_shared<const internal::RegisteredTopic>(
        internal::RegisteredTopic{std::string(name), type.name, topics.size(), format,
                                  service::TranscoderFor(*blueprint_, name, type, format)}));
  }
  const auto& transcoder = (*known)->transcoder;
  const bool same_type = (*known)->type == type.name &&
                         (transcoder == nullptr || transcoder->identity() == *type.identity);
  if (same_type && (*known)->format == format) return *known;
  blueprint_->mistake.Update(absl::InvalidArgumentError(
      same_type ? fmt::format("the topic {} is registered with two formats", name)
                : fmt::format("the topic {} is registered both as {} and as {}", name,
                              (*known)->type, type.name)));
  // The other's transcoder may be for another type.
  return std::make_shared<const internal::RegisteredTopic>(
      internal::RegisteredTopic{std::string(name), type.name, (*known)->index});
}

internal::StreamWiring& App::AddStream(std::string_view name) {
  return blueprint_->wiring.streams.emplace_back(internal::StreamWiring{std::string(name)});
}

void App::OnError(std::function<void(const Error&)> observer) {
  blueprint_->wiring.on_error = std::move(observer);
}

void App::LogTo(Logger logger) {
  blueprint_->settings.log.logger =
      logger ? std::make_shared<service::LentLogger>(std::move(logger)) : nullptr;
}

void App::SetVersion(std::string_view version) { blueprint_->version = version; }

Metrics App::metrics() const {
  const engine::Tallies& tallies = *blueprint_->tallies;
  return {tallies.late_records,   tallies.retries,
          tallies.dead_letters,   tallies.skipped_records,
          tallies.unknown_events, tallies.repeated_events,
          tallies.error_events,   tallies.refused_reply_topics};
}

int App::Main() { return service::RunVerb(*this, *blueprint_, *runtime_); }

absl::Status App::Start() {
  blueprint_->mistake.Update(service::RefuseWhatNeedsMain(blueprint_->settings));
  return runtime_->Start(*blueprint_);
}

void App::Stop() { runtime_->Stop(); }

absl::Status App::Wait() { return runtime_->Wait(); }

}  // namespace piste
