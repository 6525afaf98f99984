import java.io.IOException;
import java.util.Map;
import java.util.Properties;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.LagInfo;
import org.apache.kafka.streams.TaskMetadata;
import org.apache.kafka.streams.ThreadMetadata;
import org.apache.kafka.streams.state.Stores;

/**
 * StreamsMember BROKERS NAME FOLDER [SETTING=VALUE...]: StreamsCount on RocksDB, as one member of a group. For each
 * byte of its input it prints a line of JSON, which says what it is to partition 0.
 */
public class StreamsMember {
    private static String role(KafkaStreams streams) {
        if (streams.state() != KafkaStreams.State.RUNNING)
            return "{\"role\": \"busy\", \"lag\": 0}";
        for (ThreadMetadata thread : streams.metadataForLocalThreads())
            for (TaskMetadata task : thread.activeTasks())
                if (task.taskId().partition() == 0)
                    return "{\"role\": \"owner\", \"lag\": 0}";
        LagInfo lag = streams.allLocalStorePartitionLags().getOrDefault("counts", Map.of()).get(0);
        return lag == null ? "{\"role\": \"none\", \"lag\": 0}"
                           : "{\"role\": \"standby\", \"lag\": " + lag.offsetLag() + "}";
    }

    public static void main(String[] args) throws IOException {
        Properties settings = StreamsCount.settings(args[0], args[1], args[2]);
        for (int i = 3; i < args.length; i++)
            settings.put(args[i].split("=")[0], args[i].split("=")[1]);
        KafkaStreams streams =
            new KafkaStreams(StreamsCount.topology(args[1], Stores.persistentKeyValueStore("counts")), settings);
        streams.start();
        while (System.in.read() >= 0)
            System.out.println(role(streams));
        Runtime.getRuntime().halt(0);
    }
}
