#pragma once

#include "core/base/error.h"

#include <QObject>
#include <QThreadPool>

#include <atomic>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>

namespace headroom::ui {

class BackgroundJob;

/// Lets running work check for cancellation and report progress. Safe to use from any thread.
class JobContext {
public:
    /// True once the answer is no longer wanted: long work should then return early.
    [[nodiscard]] bool cancelled() const { return *cancelled_; }

    /// Runs `report` on the UI thread, unless the work has been cancelled by then. For progress and partial results.
    void post(std::function<void()> report) const;

private:
    friend class BackgroundJob;
    BackgroundJob* owner_ = nullptr;
    std::shared_ptr<std::atomic_bool> cancelled_ = std::make_shared<std::atomic_bool>(false);
};

/// Runs work off the UI thread and delivers only the answer to the latest request.
class BackgroundJob : public QObject {
    Q_OBJECT
public:
    using Failed = std::function<void(const InputError&)>;

    explicit BackgroundJob(QObject* parent = nullptr);
    /// Cancels the work and waits for it.
    ~BackgroundJob() override;

    /// Cancels earlier work. `work(const JobContext&)` runs on another thread, so it must capture by value.
    /// Then `done(result)` runs on the UI thread, or `failed` if the work threw.
    template <class Work, class Done>
    void start(Work work, Done done, const Failed& failed) {
        run(
            [work = std::move(work), done = std::move(done)](const JobContext& context) -> Delivery {
                auto result = std::make_shared<decltype(work(context))>(work(context));
                return [done, result] { done(std::move(*result)); };
            },
            failed);
    }

    void cancel();
    [[nodiscard]] bool isRunning() const { return running_; }
    /// Cancelled work keeps its thread until it next asks JobContext::cancelled().
    [[nodiscard]] bool hasBusyThread() const { return pool_.activeThreadCount() > 0; }

signals:
    void runningChanged(bool running);

private:
    friend class JobContext;
    using Delivery = std::function<void()>;

    void run(std::function<Delivery(const JobContext&)> work, Failed failed);
    void runWaiting();
    void send(Delivery delivery);
    Q_INVOKABLE void deliver();
    void abandonCurrent();
    void setRunning(bool running);

    /// Guards all that passes between threads. It is a std::mutex because ThreadSanitizer cannot see Qt's locks.
    std::mutex mutex_;
    std::function<void()> waiting_;
    std::deque<Delivery> mail_;

    QThreadPool pool_;
    JobContext current_;
    bool running_ = false;
};

} // namespace headroom::ui
