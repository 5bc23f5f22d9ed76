// Small functions of the public headers, which would otherwise be compiled again in each app.
#include <utility>

#include <piste/context.h>
#include <piste/internal/wiring.h>
#include <piste/processor.h>

namespace piste {

Processor::Processor() = default;

Processor::~Processor() = default;

absl::Status Context::Transcode(const internal::RegisteredTopic& topic, std::string_view key,
                                const void* value, const PublishOptions& options) {
  PublishOptions complete = options;  // A format may add a header.
  const absl::Status status = topic.transcoder->Encode(value, {}, &encoded_, &complete.headers);
  return status.ok() ? Send(topic, key, encoded_, complete) : Refuse(topic, status);
}

namespace internal {

bool headers_are_asked_for = false;

InputTopics::InputTopics(const std::shared_ptr<const RegisteredTopic>& topic,
                         MakeHandler make_handler)
    : topics_{{topic->name, make_handler, topic}} {}

InputTopics::InputTopics(std::vector<InputWiring> topics) : topics_(std::move(topics)) {}

InputTopics::InputTopics(const InputTopics& other) = default;

InputTopics& InputTopics::operator=(const InputTopics& other) = default;

InputTopics::~InputTopics() = default;

void InputTopics::AddTo(StreamWiring& stream) const {
  stream.inputs.insert(stream.inputs.end(), topics_.begin(), topics_.end());
}

}  // namespace internal
}  // namespace piste
