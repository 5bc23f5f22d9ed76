// What the transactional producer and the standalone one do alike.
#pragma once

#include <string>

#include "engine/ports/catalog.h"
#include "engine/ports/outlet.h"
#include "kafka/client.h"

namespace piste::kafka {

// Whether records go as they come, or in rounds that each end in a flush.
enum class Pace { kSteady, kInRounds };

// An idempotent producer's settings, sized for `topics`. It is transactional if it has an id.
Client::Role ProducerRole(const engine::Topics& topics, Pace pace,
                          const std::string& transactional_id);

// Copies one record into librdkafka's queue. Its delivery report carries `tag`.
rd_kafka_resp_err_t Enqueue(const Client& client, rd_kafka_topic_t* topic,
                            const engine::Outgoing& record, void* tag);
rd_kafka_resp_err_t EnqueuePacked(const Client& client, rd_kafka_topic_t* topic, int32_t partition,
                                  const engine::Record& record, void* tag);

}  // namespace piste::kafka
