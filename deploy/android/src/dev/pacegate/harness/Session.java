package dev.pacegate.harness;

import java.io.File;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.UUID;

/**
 * Holds scenarios in memory until none is open, and then appends them to the telemetry file.
 * Starting takes the lock that writing holds, so no write overlaps a timing.
 */
final class Session {
    private final File file;
    // UUID.randomUUID() may read from a device, which would be I/O inside an outer scenario.
    private final Random ids = new Random();
    private final List<Scenario> open = new ArrayList<>();
    private final List<Scenario> unwritten = new ArrayList<>();
    private volatile Scenario newest = Scenario.OFF;
    private boolean looping;
    private int iteration;
    private boolean warmup;

    Session(File file) {
        this.file = file;
    }

    Scenario newest() {
        return newest;
    }

    synchronized Scenario find(String name) {
        for (Scenario scenario : open) {
            if (scenario.name.equals(name)) {
                return scenario;
            }
        }
        return Scenario.OFF;
    }

    synchronized Scenario start(String name) {
        find(name).abandon("It was started again.");
        String id = new UUID(ids.nextLong(), ids.nextLong()).toString();
        Scenario scenario = new Scenario(this, name, id, iteration, warmup);
        open.add(scenario);
        unwritten.add(scenario);
        newest = scenario;
        return scenario;
    }

    synchronized void ended(Scenario scenario) {
        open.remove(scenario);
        newest = open.isEmpty() ? Scenario.OFF : open.get(open.size() - 1);
        if (open.isEmpty() && !looping) {
            // The caller may be the main thread, in the middle of a start that is being timed.
            new Thread(this::writeOrComplain, "pacegate-writer").start();
        }
    }

    void iterate(Pacegate.Action action, int index, boolean isWarmup) throws Exception {
        beginIteration(index, isWarmup);
        Throwable failure = null;
        try {
            action.run();
        } catch (Throwable thrown) {
            failure = thrown;
            throw thrown;
        } finally {
            endIteration(failure);
        }
    }

    private synchronized void beginIteration(int index, boolean isWarmup) throws IOException {
        write();
        looping = true;
        iteration = index;
        warmup = isWarmup;
    }

    private synchronized void endIteration(Throwable failure) throws IOException {
        for (Scenario scenario : unwritten) {
            scenario.abandon("It was still open at the end of the iteration.");
            if (failure != null) {
                scenario.overrule(failure.toString());
            }
        }
        looping = false;
        iteration = 0;
        warmup = false;
        if (failure == null) {
            write();
        } else {
            writeOrComplain();
        }
    }

    /** For when nobody waits for the result, or a test's own failure matters more. */
    private synchronized void writeOrComplain() {
        try {
            if (!looping) {
                write();
            }
        } catch (IOException error) {
            System.err.println("Pacegate cannot write its telemetry: " + error);
        }
    }

    private void write() throws IOException {
        if (unwritten.isEmpty() || !open.isEmpty()) {
            return;
        }
        Map<String, Integer> memoryKb = Android.memoryKb();
        StringBuilder lines = new StringBuilder();
        for (Scenario scenario : unwritten) {
            scenario.appendLines(lines, memoryKb);
        }
        unwritten.clear();
        file.getAbsoluteFile().getParentFile().mkdirs();
        try (OutputStream stream = new FileOutputStream(file, true)) {
            stream.write(lines.toString().getBytes(StandardCharsets.UTF_8));
        }
    }
}
