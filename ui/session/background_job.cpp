#include "ui/session/background_job.h"

#include "core/probe/coordinator.h"

#include <utility>

namespace headroom::ui {

void JobContext::post(std::function<void()> report) const {
    owner_->send([cancelled = cancelled_, report = std::move(report)] {
        if (!*cancelled)
            report();
    });
}

BackgroundJob::BackgroundJob(QObject* parent) : QObject(parent) {
    // With a second thread, new work need not wait for cancelled work that has not yet returned.
    pool_.setMaxThreadCount(2);
}

BackgroundJob::~BackgroundJob() {
    abandonCurrent();
    pool_.waitForDone();
    const std::lock_guard lock(mutex_);
    mail_.clear();
}

void BackgroundJob::cancel() {
    abandonCurrent();
    setRunning(false);
}

void BackgroundJob::run(std::function<Delivery(const JobContext&)> work, Failed failed) {
    abandonCurrent();
    current_ = JobContext();
    current_.owner_ = this;
    setRunning(true);
    const std::lock_guard lock(mutex_);
    waiting_ = [this, context = current_, work = std::move(work), failed = std::move(failed)] {
        Delivery delivery;
        try {
            delivery = work(context);
        } catch (const InputError& error) {
            delivery = [failed, error] { failed(error); };
        } catch (const ProbeError& error) {
            delivery = [failed, cause = std::string(error.what())] { failed({"", cause}); };
        } catch (const std::exception& error) {
            delivery = [failed, cause = "internal error: " + std::string(error.what())] { failed({"", cause}); };
        }
        context.post([this, delivery] {
            setRunning(false);
            delivery();
        });
    };
    pool_.start([this] { runWaiting(); });
}

void BackgroundJob::runWaiting() {
    std::unique_lock lock(mutex_);
    if (std::function<void()> work = std::exchange(waiting_, {})) {
        lock.unlock();
        work();
        work = {};
        lock.lock();
    }
}

void BackgroundJob::send(Delivery delivery) {
    const std::lock_guard lock(mutex_);
    mail_.push_back(std::move(delivery));
    QMetaObject::invokeMethod(this, "deliver", Qt::QueuedConnection);
}

/// Runs one callback for each event, not a loop of them, because a callback may open a dialog or delete this job.
void BackgroundJob::deliver() {
    std::unique_lock lock(mutex_);
    const Delivery delivery = std::move(mail_.front());
    mail_.pop_front();
    lock.unlock();
    delivery();
}

void BackgroundJob::abandonCurrent() {
    *current_.cancelled_ = true;
    pool_.clear();
    const std::lock_guard lock(mutex_);
    waiting_ = {};
}

void BackgroundJob::setRunning(bool running) {
    if (std::exchange(running_, running) != running)
        emit runningChanged(running);
}

} // namespace headroom::ui
