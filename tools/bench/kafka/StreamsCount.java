import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonToken;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.util.Properties;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.Topology;
import org.apache.kafka.streams.processor.api.Processor;
import org.apache.kafka.streams.processor.api.ProcessorContext;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.state.KeyValueBytesStoreSupplier;
import org.apache.kafka.streams.state.KeyValueStore;
import org.apache.kafka.streams.state.StoreBuilder;
import org.apache.kafka.streams.state.Stores;

/** StreamsCount BROKERS NAME FOLDER: count.toml in Kafka Streams. A NAME that ends in "cached" caches its store. */
public class StreamsCount implements Processor<String, byte[], String, byte[]> {
    private static final JsonFactory JSON = new JsonFactory();
    private ProcessorContext<String, byte[]> context;
    private KeyValueStore<String, Long> counts;

    @Override
    public void init(ProcessorContext<String, byte[]> context) {
        this.context = context;
        counts = context.getStateStore("counts");
    }

    // The input is partitioned by its key already, so nothing is repartitioned.
    @Override
    public void process(Record<String, byte[]> event) {
        long id = 0, sent = 0;
        try (JsonParser parser = JSON.createParser(event.value())) {
            parser.nextToken();
            while (parser.nextToken() == JsonToken.FIELD_NAME) {
                String name = parser.currentName();
                parser.nextToken();
                if (name.equals("id"))
                    id = parser.getLongValue();
                else if (name.equals("sent"))
                    sent = parser.getLongValue();
            }
        } catch (IOException fault) {
            throw new UncheckedIOException(fault);
        }
        Long before = counts.get(event.key());
        long n = before == null ? 1 : before + 1;
        counts.put(event.key(), n);
        String result = "{\"id\":" + id + ",\"key\":\"" + event.key() + "\",\"sent\":" + sent + ",\"n\":" + n + "}";
        context.forward(event.withValue(result.getBytes(StandardCharsets.UTF_8)));
    }

    static Topology topology(String name, KeyValueBytesStoreSupplier kind) {
        StoreBuilder<KeyValueStore<String, Long>> store =
            Stores.keyValueStoreBuilder(kind, Serdes.String(), Serdes.Long());
        return new Topology()
            .addSource("events", Serdes.String().deserializer(), Serdes.ByteArray().deserializer(), name + "-events")
            .addProcessor("count", StreamsCount::new, "events")
            .addStateStore(name.endsWith("cached") ? store.withCachingEnabled() : store, "count")
            .addSink("results", name + "-results", Serdes.String().serializer(), Serdes.ByteArray().serializer(),
                     "count");
    }

    static Properties settings(String brokers, String name, String folder) {
        Properties settings = new Properties();
        settings.put("bootstrap.servers", brokers);
        settings.put("application.id", name);
        settings.put("state.dir", folder);
        settings.put("commit.interval.ms", "1000");
        settings.put("producer.linger.ms", "0");
        settings.put("producer.batch.size", "262144");
        settings.put("enable.metrics.push", "false");
        return settings;
    }

    public static void main(String[] args) {
        Topology topology = topology(args[1], Stores.inMemoryKeyValueStore("counts"));
        new KafkaStreams(topology, settings(args[0], args[1], args[2])).start();
    }
}
