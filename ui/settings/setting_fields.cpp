#include "ui/settings/setting_fields.h"

#include "core/base/json_text.h"
#include "ui/session/session.h"
#include "ui/settings/value_edit.h"
#include "ui/settings/value_slider.h"
#include "ui/settings/value_text.h"
#include "ui/widgets/text.h"

#include <QAbstractItemView>
#include <QBoxLayout>
#include <QCheckBox>
#include <QComboBox>
#include <QFontDatabase>
#include <QLabel>
#include <QPlainTextEdit>
#include <nlohmann/json.hpp>

namespace headroom::ui {
namespace {

QString tipOfSetting(const Setting& setting) {
    QString tip = "<qt><b>" + toQt(setting.label).toHtmlEscaped() + "</b><br>" + toQt(setting.help).toHtmlEscaped();
    tip += "<p>";
    if (!setting.frameworkName.empty())
        tip +=
            SettingField::tr("In the framework: <code>%1</code><br>").arg(toQt(setting.frameworkName).toHtmlEscaped());
    return tip + SettingField::tr("In the plan: <code>%1</code>").arg(toQt(setting.key).toHtmlEscaped()) + "</p></qt>";
}

class LineField : public SettingField {
public:
    LineField(Session& session, const Setting& setting)
        : SettingField(session, setting), edit_(new ValueEdit(session, setting)),
          slider_(ValueSlider::makeFor(session, setting)) {
        arrange(edit_, setting.type == SettingType::TextList, slider_);
    }

    void showDocument() override {
        edit_->setSetting(setting());
        edit_->showDocument();
        if (slider_ != nullptr)
            slider_->showValue(effectiveValue());
    }

private:
    ValueEdit* edit_;
    ValueSlider* slider_;
};

class SwitchField : public SettingField {
public:
    SwitchField(Session& session, const Setting& setting) : SettingField(session, setting), box_(new QCheckBox) {
        arrange(box_);
        connect(box_, &QCheckBox::clicked, this, [this] { choose(!isOn()); });
    }

    void showDocument() override {
        // Anything else, such as DeepSpeed's "auto", is shown as written.
        const Json value = effectiveValue();
        const bool isPlain = value.is_boolean() || value.is_null() || value.is_object();
        box_->setCheckState(!isPlain ? Qt::PartiallyChecked : isOn() ? Qt::Checked : Qt::Unchecked);
        box_->setTristate(!isPlain);
        box_->setText(isPlain ? " " : withoutMnemonics(textOfValue(&value, SettingType::Text)));
    }

private:
    /// A feature such as LoRA is on when its value is `true` or an object of options.
    [[nodiscard]] bool isOn() const { return effectiveValue() == Json(true) || effectiveValue().is_object(); }

    QCheckBox* box_;
};

class ChoiceField : public SettingField {
public:
    ChoiceField(Session& session, const Setting& setting) : SettingField(session, setting), box_(new QComboBox) {
        box_->setMaxVisibleItems(20);
        arrange(box_);
        connect(box_, &QComboBox::activated, this, [this](int index) {
            if (const Json value = parseJson(box_->itemData(index).toString().toStdString()); value != effectiveValue())
                choose(value);
        });
    }

    void showDocument() override {
        const Json value = effectiveValue();
        const QString json = toQt(compactJson(value));
        box_->clear();
        for (const SettingChoice& choice : setting().choices)
            box_->addItem(toQt(choice.label), toQt(choice.json));
        if (box_->findData(json, Qt::UserRole, Qt::MatchFixedString) < 0)
            box_->addItem(value.is_null() ? tr("not set") : textOfValue(&value, SettingType::Text), json);
        box_->setCurrentIndex(box_->findData(json, Qt::UserRole, Qt::MatchFixedString));
        box_->view()->setMinimumWidth(box_->view()->sizeHintForColumn(0) + 16);
    }

private:
    QComboBox* box_;
};

/// A text box of several lines, for JSON or for the plan's notes.
class ParagraphField : public SettingField {
public:
    ParagraphField(Session& session, const Setting& setting)
        : SettingField(session, setting), edit_(new QPlainTextEdit) {
        const bool isJson = setting.type == SettingType::Object;
        if (isJson) {
            QFont fixed = QFontDatabase::systemFont(QFontDatabase::FixedFont);
            fixed.setPointSizeF(scaledFont(font(), 0.92).pointSizeF());
            edit_->setFont(fixed);
            edit_->setLineWrapMode(QPlainTextEdit::NoWrap);
        }
        edit_->setTabChangesFocus(true);
        edit_->setFixedHeight(fontMetrics().height() * (isJson ? 11 : 7));
        edit_->viewport()->setAcceptDrops(false);
        arrange(edit_, true);
        connect(edit_, &QPlainTextEdit::textChanged, this, [this] {
            const Setting& own = this->setting();
            this->session().edit(withTypedText(this->session().document(), own, edit_->toPlainText()),
                                 tr("Change %1").arg(toQt(own.label)), toQt(own.key));
        });
    }

    void showDocument() override {
        const Json* value = session().document().find(setting().key);
        if (textStandsFor(edit_->toPlainText(), value, setting()))
            return;
        const QSignalBlocker quiet(edit_);
        edit_->setPlainText(textOfValue(value, setting().type));
    }

private:
    QPlainTextEdit* edit_;
};

} // namespace

SettingField* SettingField::make(Session& session, const Setting& setting) {
    if (setting.type == SettingType::Boolean)
        return new SwitchField(session, setting);
    if (setting.type == SettingType::Choice)
        return new ChoiceField(session, setting);
    if (setting.type == SettingType::Object || setting.key == "notes")
        return new ParagraphField(session, setting);
    return new LineField(session, setting);
}

SettingField::SettingField(Session& session, Setting setting)
    : Field(session), setting_(std::move(setting)), label_(plainLabel()) {}

void SettingField::setSetting(const Setting& setting) {
    setting_ = setting;
    label_->setText(toQt(setting_.label));
    setToolTip(tipOfSetting(setting_));
}

void SettingField::arrange(QWidget* control, bool beneath, QWidget* companion) {
    addControl(setting_.key, control, toQt(setting_.label));
    label_->setWordWrap(true);
    // Widths come from the panel alone, so that every row's control lines up.
    for (QWidget* part : {static_cast<QWidget*>(label_), control}) {
        QSizePolicy policy = part->sizePolicy();
        policy.setHorizontalPolicy(QSizePolicy::Ignored);
        part->setSizePolicy(policy);
    }
    auto* layout = new QBoxLayout(beneath ? QBoxLayout::TopToBottom : QBoxLayout::LeftToRight);
    layout->setSpacing(beneath ? 4 : 8);
    layout->addWidget(label_, beneath ? 0 : 1);
    if (companion != nullptr) {
        auto* pair = new QHBoxLayout;
        pair->setSpacing(6);
        pair->addWidget(control, 2);
        pair->addWidget(companion, 3);
        layout->addLayout(pair, 1);
    } else {
        layout->addWidget(control, beneath ? 0 : 1);
    }
    if (!beneath)
        layout->addStrut(fontMetrics().height() + 8);
    addContent(layout);
}

Json SettingField::effectiveValue() const {
    if (const Json* written = session().document().find(setting_.key))
        return *written;
    return setting_.defaultJson.empty() ? Json() : parseJson(setting_.defaultJson);
}

void SettingField::choose(const Json& value) {
    session().edit(withSetting(session().document(), setting_.key, value), tr("Change %1").arg(toQt(setting_.label)));
}

} // namespace headroom::ui
