import java.util.HashMap;
import java.util.Map;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.errors.StreamsException;

/** Logs which partitions an instance runs and which it has warm, in the words that piste uses. */
final class Roles {
  private static final long POLL_MS = 250;

  /** The default of acceptable.recovery.lag. */
  private static final long WARM_LAG = 10_000;

  static void logChanges(KafkaStreams streams, String table) throws InterruptedException {
    var logged = new HashMap<Integer, String>();
    while (true) {
      Thread.sleep(POLL_MS);
      var roles = read(streams, table);
      logged.keySet().forEach(partition -> roles.putIfAbsent(partition, "released"));
      roles.forEach(
          (partition, role) -> {
            if (!role.equals(logged.put(partition, role))) {
              System.err.println("balances/" + partition + ": " + role);
            }
          });
    }
  }

  /** Gives none during a rebalance. */
  private static Map<Integer, String> read(KafkaStreams streams, String table) {
    var roles = new HashMap<Integer, String>();
    if (streams.state() != KafkaStreams.State.RUNNING) {
      return roles;
    }
    try {
      streams
          .allLocalStorePartitionLags()
          .getOrDefault(table, Map.of())
          .forEach(
              (partition, lag) -> {
                if (lag.offsetLag() < WARM_LAG) {
                  roles.put(partition, "warm standby");
                }
              });
    } catch (StreamsException closing) {
      return roles;
    }
    for (var thread : streams.metadataForLocalThreads()) {
      thread.activeTasks().forEach(task -> roles.put(task.taskId().partition(), "running"));
    }
    return roles;
  }
}
