// The JSON that the server gives. Causes may quote records, so only a `trusted` client gets them.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "monitor/board.h"

namespace piste::monitor {

struct Response {
  int status = 200;
  std::string body;
  const char* type = "application/json; charset=utf-8";
};

Response Refusal(int status, std::string_view error);

enum class Probe { kAlive, kReady };
Response ProbeResponse(Probe probe, const Picture& picture, bool trusted);

// All that the status page shows.
Response StatusResponse(const std::string& app, const Board& board, bool trusted);

// Why a partition gave no row, and who owns it.
Response MissResponse(int status, std::string_view error, const Picture& picture,
                      const PartitionId& partition,
                      const std::vector<PartitionId>& unsearched = {});
// For a processor that only other processes run.
Response ReferralResponse(std::string_view error, const std::vector<engine::Member>& members);

}  // namespace piste::monitor
